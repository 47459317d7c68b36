# controller: reconcile `Terraform` resources, each run as a Job.
# serve:      follow one fleet's branch, with the dashboard.
# pipeline:   run nothing, and only make the account with which CI calls `sync --runner job`.
mode: controller

image:
  # Required, but for `pipeline`: build it from the Dockerfile and push it to a registry of yours.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

controller:
  # Only the leader works. Others wait to take over.
  replicas: 1
  # The one namespace to watch, and to have rights in. Empty: all of them.
  namespace: ""
  # How many Jobs at once.
  concurrency: 4
  # Who serves GitRepository objects: flux, builtin, or auto, which looks for source-controller.
  sources: auto
  # tofu or terraform, where the image has both.
  engine: ""
  # Flux's notification-controller, to post Events to.
  eventsAddr: ""
  allowCrossNamespaceRefs: false
  # Refuses to delete a namespace while it has an object with `destroyResourcesOnDeletion`. Needs Kubernetes 1.30.
  protectNamespaces: true
  # Each CRD is installed only where the cluster does not have it from elsewhere. Tools that only render the chart,
  # such as Argo CD, cannot tell: there, turn off those that you have.
  crds:
    terraform: true
    gitRepository: true

serve:
  # Required. Keep a password in `secret`, and name its key here: https://bot:$(GIT_PASSWORD)@git.example.com/fleet.git
  repo: ""
  branch: ""
  # The fleet's directory in the repository.
  path: ""
  # The address at which people reach the dashboard, through an Ingress of yours.
  url: ""
  # A Secret whose keys become environment variables, such as HOLDFAST_TOKEN and HOLDFAST_WEBHOOK_SECRET.
  secret: ""
  # local: the daemon runs the engines itself. job: each run is a Job, under the account of `runner`. The fleet then
  # needs the Kubernetes ledger, in the release's namespace.
  runner: local
  # Gives the daemon whatever the stacks need in the cluster. With Jobs it only has to list and watch their objects.
  clusterRole: ""
  # Plans of pull requests run those pull requests' code.
  plans:
    # job: as Jobs, under an account and in a namespace of their own. none: beside the daemon and with all its rights, so
    # that whoever gets a plan can act as an approver. bubblewrap: in the daemon's pod, if its image and runtime allow.
    isolation: job
    # By default, the release's namespace with `-plans` after it. It needs its own copy of `image.pullSecrets`.
    namespace: ""
    # Unless it is there already. One that the chart has made goes on uninstall.
    createNamespace: true
    # Plans may read everything in these namespaces, Secrets too: list those with the stacks' state and objects. Never
    # the release's own.
    readNamespaces: []
    # For what else they read, such as cluster-wide objects. Plans do not run if it lets them read the daemon's Secrets.
    clusterRole: ""
    # A Secret in the plans' namespace, whose keys become their environment variables.
    secret: ""
    # On their service account, such as a cloud's workload identity.
    annotations: {}
    # In the shape of `jobs.podTemplate`, for resources, volumes and the like.
    podTemplate: {}
    # Keeps plans from the node's cloud identity, and takes no connection to them.
    networkPolicy:
      enabled: true
      # Further rules. GKE's Workload Identity and EKS Pod Identity need one, since they answer at link-local addresses.
      egress: []
  # Holds the clone, the embedded ledger and any local state. It is kept on uninstall.
  storage:
    size: 5Gi
    className: ""

# The identity of the Jobs. It is kept on uninstall with its rights, so that a Job in flight can still save state.
runner:
  serviceAccount: tf-runner
  # Such as a cloud's workload identity.
  annotations: {}
  # Further namespaces that have `Terraform` resources.
  namespaces: []
  # Gives the engines whatever the stacks need in the cluster. Whoever can create a `Terraform` resource in one of these
  # namespaces gets these rights too.
  clusterRole: ""

# The rest is for the pod of the controller or the daemon.
serviceAccount:
  annotations: {}
listen:
  host: 0.0.0.0
  port: 8080
extraArgs: []
env: []
envFrom: []
volumes: []
volumeMounts: []
resources:
  requests: { cpu: 100m, memory: 256Mi }
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
