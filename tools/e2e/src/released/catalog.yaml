apiVersion: belay.dev/v1alpha1
kind: CatalogEntry
metadata:
  name: ledger
spec:
  chart:
    configMapRef:
      key: chart.tgz
      name: db-chart
  group: apps.example.com
  kind: Ledger
  labels:
    tier: data
  overrideValues:
    tls: true
  releasePrefix: ledger-
  version: v1
status:
  chartName: db
  chartVersion: 1.0.0
  conditions:
    - lastTransitionTime: '2026-12-31T07:39:49Z'
      message: Ledger is served in apps.example.com/v1.
      observedGeneration: 1
      reason: Served
      status: 'True'
      type: Ready
  observedGeneration: 1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    belay.dev/release-prefix: ledger-
    belay.dev/schema-digest: be48551510310e2a47565e3356d70ef0f7e5bf3c
  labels:
    belay.dev/catalog-entry: ledger
  name: ledgers.apps.example.com
spec:
  conversion:
    strategy: None
  group: apps.example.com
  names:
    categories:
      - catalog
    kind: Ledger
    listKind: LedgerList
    plural: ledgers
    singular: ledger
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - jsonPath: .status.conditions[?(@.type=="Ready")].status
          name: Ready
          type: string
        - jsonPath: .status.conditions[?(@.type=="Ready")].reason
          name: Reason
          type: string
        - jsonPath: .status.revision
          name: Revision
          type: integer
        - jsonPath: .status.chartVersion
          name: Version
          type: string
        - jsonPath: .metadata.creationTimestamp
          name: Age
          type: date
        - jsonPath: .status.release
          name: Release
          priority: 1
          type: string
        - jsonPath: .status.conditions[?(@.type=="Ready")].message
          name: Message
          priority: 1
          type: string
      name: v1
      schema:
        openAPIV3Schema:
          description: Ledger is offered by Belay's catalog. Its spec is the values of a Helm chart.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: The values of the chart.
              properties:
                size:
                  type: integer
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              default: {}
              description: What its Release reports.
              properties:
                chartVersion:
                  description: The chart version of that revision.
                  type: string
                conditions:
                  default: []
                  description: As kstatus reads them.
                  items:
                    properties:
                      lastTransitionTime:
                        description: When `status` last changed.
                        format: date-time
                        type: string
                      message:
                        description: The cause and the next step, for people.
                        type: string
                      observedGeneration:
                        description: The generation that the condition is about.
                        type: integer
                      reason:
                        description: The cause, in one word.
                        type: string
                      status:
                        description: Whether the condition holds.
                        enum:
                          - 'True'
                          - 'False'
                          - Unknown
                        type: string
                      type:
                        description: '`Ready`, `Reconciling` or `Stalled`. The last two are present only while they are true.'
                        type: string
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                    type: object
                  type: array
                  x-kubernetes-list-map-keys:
                    - type
                  x-kubernetes-list-type: map
                observedGeneration:
                  default: -1
                  description: The generation that this status is about.
                  type: integer
                release:
                  description: The name of its Release, in the same namespace.
                  type: string
                revision:
                  description: The newest revision in Helm's storage.
                  type: integer
              type: object
          type: object
          x-kubernetes-validations:
            - message: the name may have at most 46 characters, since Helm allows 53 for a release
              optionalOldSelf: true
              rule: oldSelf.hasValue() || size(self.metadata.name) <= 46
      served: true
      storage: true
      subresources:
        status: {}
---
apiVersion: apps.example.com/v1
kind: Ledger
metadata:
  labels:
    team: a
  name: a
  namespace: default
spec:
  size: 1
status:
  conditions:
    - lastTransitionTime: '2026-12-31T07:39:52Z'
      message: Release default/ledger-a has yet to report.
      observedGeneration: 1
      reason: Progressing
      status: Unknown
      type: Ready
    - lastTransitionTime: '2026-12-31T07:39:52Z'
      message: Release default/ledger-a has yet to report.
      observedGeneration: 1
      reason: Progressing
      status: 'True'
      type: Reconciling
  observedGeneration: 1
  release: ledger-a
---
apiVersion: apps.example.com/v1
kind: Ledger
metadata:
  name: b
  namespace: default
spec:
  size: 2
status:
  conditions:
    - lastTransitionTime: '2026-12-31T07:39:52Z'
      message: Release default/ledger-b has yet to report.
      observedGeneration: 1
      reason: Progressing
      status: Unknown
      type: Ready
    - lastTransitionTime: '2026-12-31T07:39:52Z'
      message: Release default/ledger-b has yet to report.
      observedGeneration: 1
      reason: Progressing
      status: 'True'
      type: Reconciling
  observedGeneration: 1
  release: ledger-b
---
apiVersion: belay.dev/v1alpha1
kind: Release
metadata:
  annotations:
    belay.dev/entry-digest: 82557516f00c502cb7a7764cb96cf2dd61a1ae75
    belay.dev/entry-labels: tier
    belay.dev/instance-bond: 84248a8f-5ce1-4ed1-9d52-b939551a3e37/8ed8e55a-ccd9-418a-9fc4-96708aed2427
    belay.dev/instance-digest: fe36923e15fedd49a241f76219620a46e7bd8bfb
    belay.dev/instance-uid: 5bd0e014-0df2-44bf-9a9b-a1f3bce2d191
  labels:
    belay.dev/instance-group: apps.example.com
    belay.dev/instance-kind: Ledger
    belay.dev/instance-name: a
    catalog.belay.dev/team: a
    tier: data
  name: ledger-a
  namespace: default
spec:
  adopt: false
  chart:
    catalogRef:
      name: ledger
  crds: Create
  createNamespace: false
  deletion:
    policy: Uninstall
    skipHooks: false
  driftDetection:
    ignore: []
    mode: disabled
  interval: 10m
  maxHistory: 5
  remediation:
    retries: 3
    rollback: false
  test:
    enable: false
  timeout: 5m
  values:
    size: 1
    tls: true
  wait: true
---
apiVersion: belay.dev/v1alpha1
kind: Release
metadata:
  annotations:
    belay.dev/entry-digest: 82557516f00c502cb7a7764cb96cf2dd61a1ae75
    belay.dev/entry-labels: tier
    belay.dev/instance-bond: 84248a8f-5ce1-4ed1-9d52-b939551a3e37/599c49f9-f557-484f-b88f-0cb7a271dc6e
    belay.dev/instance-digest: 7028e13f78f6f7ad4c19fc8bc28572c95ba97d71
    belay.dev/instance-uid: fdc49869-635d-4e7f-b65c-3d672bae5a5c
  labels:
    belay.dev/instance-group: apps.example.com
    belay.dev/instance-kind: Ledger
    belay.dev/instance-name: b
    tier: data
  name: ledger-b
  namespace: default
spec:
  adopt: false
  chart:
    catalogRef:
      name: ledger
  crds: Create
  createNamespace: false
  deletion:
    policy: Uninstall
    skipHooks: false
  driftDetection:
    ignore: []
    mode: disabled
  interval: 10m
  maxHistory: 5
  remediation:
    retries: 3
    rollback: false
  test:
    enable: false
  timeout: 5m
  values:
    size: 2
    tls: true
  wait: true
