# Publishes the image, the chart and the package for a tag such as v0.2.0. docs/chart.md says what to set first.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

env:
  # A host and a path, such as registry.example.com/team.
  REGISTRY: ${{ vars.IMAGE_REGISTRY }}

jobs:
  check:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.versions.outputs.version }}
      host: ${{ steps.versions.outputs.host }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - uses: actions/setup-node@820762786026740c76f36085b0efc47a31fe5020 # v7.0.0
        with: { node-version: 24, package-manager-cache: false }
      - id: versions
        name: Check that the tag, the package and the chart agree
        run: |
          fail() { echo "::error::$1"; exit 1; }
          version=${GITHUB_REF_NAME#v}
          [ "$(node -p 'require("./package.json").version')" = "$version" ] || fail "package.json's version is not $version"
          for key in version appVersion; do
            grep -qxF "$key: $version" charts/holdfast/Chart.yaml || fail "Chart.yaml's $key is not $version"
          done
          [ -n "$REGISTRY" ] || fail "set the repository variable IMAGE_REGISTRY"
          printf 'version=%s\nhost=%s\n' "$version" "${REGISTRY%%/*}" >> "$GITHUB_OUTPUT"
      - run: npm ci --ignore-scripts --no-audit --no-fund
      - run: npm run check
      - run: npm run test:unit

  image:
    needs: check
    runs-on: ubuntu-24.04
    environment: release
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - uses: docker/setup-qemu-action@96fe6ef7f33517b61c61be40b68a1882f3264fb8 # v4.2.0
        with: { platforms: arm64, cache-image: false }
      - uses: docker/setup-buildx-action@37fe631027851001ddb9b187196cc803df7f5f0e # v4.3.0
        with: { cache-binary: false }
      - uses: docker/login-action@4907a6ddec9925e35a0a9e82d7399ccc52663121 # v4.1.0
        with:
          registry: ${{ needs.check.outputs.host }}
          username: ${{ secrets.REGISTRY_USERNAME }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - uses: docker/build-push-action@53b7df96c91f9c12dcc8a07bcb9ccacbed38856a # v7.3.0
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ env.REGISTRY }}/holdfast:${{ needs.check.outputs.version }}
          labels: |
            org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.version=${{ needs.check.outputs.version }}

  chart:
    needs: [check, image]
    runs-on: ubuntu-24.04
    environment: release
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - uses: azure/setup-helm@9bc31f4ebc9c6b171d7bfbaa5d006ae7abdb4310 # v5.0.1
        with: { version: v4.2.0 }
      - id: pack
        name: Pack the chart, with the image as its default
        run: |
          sed -i "s|^  repository: \"\"|  repository: \"$REGISTRY/holdfast\"|" charts/holdfast/values.yaml
          helm package charts/holdfast
      - name: Push the chart
        env:
          HOST: ${{ needs.check.outputs.host }}
          USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          printenv PASSWORD | helm registry login "$HOST" --username "$USERNAME" --password-stdin
          helm push holdfast-*.tgz "oci://$REGISTRY/charts"

  # Last, because a package's version can never be published again.
  package:
    needs: chart
    runs-on: ubuntu-24.04
    environment: release
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - uses: actions/setup-node@820762786026740c76f36085b0efc47a31fe5020 # v7.0.0
        with: { node-version: 24, package-manager-cache: false }
      - run: npm ci --ignore-scripts --no-audit --no-fund
      # In a step of its own, so that the build's tools never see the token.
      - run: npm pack
      - name: Publish to npm's default registry
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#*:}:_authToken" "\${NPM_TOKEN}"
          npm publish ./holdfast-*.tgz
