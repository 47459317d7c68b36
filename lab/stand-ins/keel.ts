import { type Cluster, request } from "../cluster.ts";

interface Deployment {
  spec: { template: { spec: { containers: { name: string; image: string }[] } } };
}

/** A stand-in for Keel finding a new tag: as the manager `keel`, it sets a Deployment's first image and annotates it. */
export async function keelUpdate(cluster: Cluster, namespace: string, name: string, tag: string): Promise<void> {
  const path = `/apis/apps/v1/namespaces/${namespace}/deployments/${name}`;
  const { containers } = (await request<Deployment>(cluster, path)).spec.template.spec;
  const updated = containers
    .slice(0, 1)
    .map((container) => ({ name: container.name, image: `${container.image.replace(/:[^:/]+$/, "")}:${tag}` }));
  await request(cluster, `${path}?fieldManager=keel`, {
    method: "PATCH",
    contentType: "application/strategic-merge-patch+json",
    body: {
      metadata: { annotations: { "kubernetes.io/change-cause": `keel automated update, version ${tag}` } },
      spec: {
        template: {
          metadata: { annotations: { "keel.sh/update-time": new Date().toISOString() } },
          spec: { containers: updated },
        },
      },
    },
  });
}
