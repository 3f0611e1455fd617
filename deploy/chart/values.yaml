# docs/install.md shows how to install with these. A key that is not in values.schema.json is refused.

# No image is published: build deploy/Dockerfile, push it, and name it here.
image:
  repository: ''
  # The chart's appVersion, if empty.
  tag: ''
  # sha256:..., which then counts in place of the tag.
  digest: ''
  pullPolicy: IfNotPresent
  # Names of Secrets in Belay's namespace. NATS uses them too.
  pullSecrets: []

# Each app has a switch, and may override any key of appDefaults, and `concurrency`, `renderMemory` and `logLevel` of `settings`.
# An app whose switch is unset runs when the apps that it needs do.
apps:
  ownership:
    enabled: true
  deployer:
    enabled: true
    resources:
      requests: { cpu: 250m, memory: 512Mi }
      limits: { memory: 3Gi }
  finalizer:
    enabled: true
  plunger:
    enabled: true
  metadata-guard:
    enabled: true
  # These are on wherever the deployer is, unless they say `enabled`.
  catalog: {}
  fleet: {}
  notifications:
    enabled: true

# Runs the apps in one Deployment, belay-all, whose Pods take the values of apps.deployer. For small clusters.
singleProcess: false

# An app's own maps are merged into these, and its lists replace them.
appDefaults:
  replicas: 2
  # Leaves the number of replicas to an autoscaler of yours.
  autoscaled: false
  resources:
    requests: { cpu: 50m, memory: 192Mi }
    limits: { memory: 1Gi }
  # The size of /tmp, the only place that an app can write to.
  scratchSize: 1Gi
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # If empty, replicas prefer different nodes and zones. One with no labelSelector gets the app's.
  topologySpreadConstraints: []
  priorityClassName: ''
  podLabels: {}
  podAnnotations: {}
  serviceAccountAnnotations: {}
  # More variables, such as HTTPS_PROXY, and more files, such as a private CA.
  env: []
  volumes: []
  volumeMounts: []
  # More rules for the app's ClusterRole.
  extraRules: []
  # NetworkPolicy egress rules. If there are any, the app reaches only those, DNS and the bundled NATS.
  egress: []

# The BELAY_* variables of every app: see docs/reference/settings.md.
settings:
  # If empty, Belay's own. ['*'] trusts all. Whoever may create a Release in one is a cluster administrator.
  trustedNamespaces: []
  # Names this cluster in notifications.
  clusterName: ''
  # For each process above 8, raise the deployer's memory limit by 70Mi.
  concurrency: 8
  # For all of a deployer's helm processes together. If you raise it, raise that app's memory limit by as much.
  renderMemory: 1Gi
  renderTimeout: 2m
  lease: 30s
  recheck: 10s
  retryMax: 1h
  stuckAfter: 15m
  # Pods get this, and a minute more, to stop.
  shutdownGrace: 10m
  # enforce repairs and protects Flux's HelmReleases, observe only reports, and off ignores them.
  flux: enforce
  # As whom Belay acts for a HelmRelease that names no ServiceAccount: namespace/name, or a name in the HelmRelease's
  # own namespace. If empty, belay-helm, or without helmAccount.create flux-system/helm-controller.
  fluxAccount: ''
  plungerStrategy: amend
  logLevel: info

# The ServiceAccount belay-helm, as which Releases in trusted namespaces run unless they name another.
helmAccount:
  create: true
  clusterRole: cluster-admin

# Whether the roles admin, edit and view include Releases, ReleaseSets and Notifications.
tenantRoles:
  aggregate: true

# helm uninstall never removes them.
crds:
  install: true

# The metadata guard's webhook. By default the guard makes and renews its own certificate.
webhook:
  # While the guard is down, Auto refuses rebuilt PUTs of Releases, and of HelmReleases if settings.flux is enforce.
  # Ignore refuses nothing, and Fail every write that the guard might change.
  failurePolicy: Auto
  # The API server must reach the guard's Pods on it. A private GKE cluster's firewall lets 10250 through.
  port: 9443
  certLifetime: 2160h
  # A kubernetes.io/tls Secret, with ca.crt, for belay-metadata-guard.<namespace>.svc, that something else keeps.
  existingSecret: ''
  certManager:
    enabled: false
    # An issuer that fills in ca.crt. If empty, the chart makes an authority of its own.
    issuerRef: {}

nats:
  # bundled, external or none.
  mode: bundled
  bundled:
    image:
      repository: docker.io/library/nats
      tag: 2.10.29-alpine
      digest: ''
      pullPolicy: IfNotPresent
    # A Secret with the key `password`. If empty, the chart makes one, and keeps it over upgrades.
    existingSecret: ''
    # Without it, the timeline of events is lost when the Pod is replaced. Nothing else is.
    persistence:
      enabled: false
      size: 1Gi
      storageClassName: ''
    resources:
      requests: { cpu: 20m, memory: 64Mi }
      limits: { memory: 512Mi }
    nodeSelector: {}
    tolerations: []
    affinity: {}
    priorityClassName: ''
    podLabels: {}
    podAnnotations: {}
  external:
    # nats://host:port or tls://host:port, with commas between servers, and no credentials.
    url: ''
    auth:
      # none, password (keys `username` and `password`), token (key `token`) or creds (key `user.creds`).
      method: none
      secretName: ''
    tls:
      # A Secret with the key `ca.crt`.
      caSecretName: ''
      # A Secret with the keys `tls.crt` and `tls.key`.
      clientSecretName: ''

networkPolicy:
  enabled: true
  # Who may read /metrics. By default, any Pod.
  metricsFrom:
    - namespaceSelector: {}
  # Who may call the webhook. If empty, anyone: only you know the API server's addresses.
  webhookFrom: []
  # Who may reach the bundled NATS, beside Belay's apps.
  natsFrom: []
  # For chart.sourceRef: Flux's namespace, such as flux-system. A policy there then admits the deployer to
  # source-controller. Leave it empty if Flux has no policies of its own, or that one would shut all else out.
  fluxNamespace: ''

# See docs/monitoring.md. The first two need the Prometheus Operator's CRDs.
# `labels` are those by which your Prometheus or Grafana finds each object.
monitoring:
  podMonitor:
    enabled: false
    labels: {}
    interval: 30s
  rules:
    enabled: false
    labels: {}
    # Where people can open your copy of docs/runbook.md. Each alert adds its heading.
    runbookUrl: docs/runbook.md
    # For every alert, such as the team that it is routed to.
    alertLabels: {}
    # The names of alerts to leave out.
    disabled: []
  dashboard:
    enabled: false
    labels: { grafana_dashboard: '1' }

# One replica of an app is evicted at a time. An only replica never blocks a drain.
disruptionBudgets:
  enabled: true

# For every Pod. On OpenShift, which picks the ids itself, set the three ids to null.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

# For every object.
commonLabels: {}
