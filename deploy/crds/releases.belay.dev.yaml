# Written by `npm run generate` from libs/api.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: releases.belay.dev
spec:
  group: belay.dev
  scope: Namespaced
  names:
    kind: Release
    listKind: ReleaseList
    plural: releases
    singular: release
    categories:
      - belay
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Revision
          type: integer
          jsonPath: .status.revision
        - name: Chart
          type: string
          jsonPath: .status.chartName
        - name: Version
          type: string
          jsonPath: .status.chartVersion
        - name: Healthy
          type: string
          jsonPath: .status.conditions[?(@.type=="Healthy")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Suspended
          type: boolean
          jsonPath: .spec.suspend
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                chart:
                  type: object
                  properties:
                    repository:
                      description: An HTTP chart repository, or an OCI registry path without the chart name.
                      type: string
                      maxLength: 2048
                      x-kubernetes-validations:
                        - rule: self.matches('^(https?|oci)://[^/?#[:space:]]+([/?][^[:space:]]*)?$')
                          message: must be a URL that starts with https://, http:// or oci://; for a local chart, package it and use configMapRef
                        - rule: "!self.matches('^[a-z]+://[^/?#]*@')"
                          message: must not hold credentials; put them in a Secret and name it in secretRef
                    name:
                      description: The name of the chart in the repository.
                      type: string
                      maxLength: 250
                      pattern: ^[a-zA-Z0-9][-._a-zA-Z0-9]*(\/[a-zA-Z0-9][-._a-zA-Z0-9]*)*$
                    version:
                      description: A version, or a range in the syntax of Helm. `"*"` is the newest. Optional beside `digest`.
                      type: string
                      minLength: 1
                      maxLength: 256
                    digest:
                      description: "Pins the content: the digest of an OCI manifest, or of the chart's archive."
                      type: string
                      maxLength: 71
                      pattern: ^sha256:[0-9a-f]{64}$
                    ignoreIndexDigest:
                      description: Accept an archive that has another digest than the repository's index says, as Helm does.
                      type: boolean
                    secretRef:
                      description: "Credentials for the repository: `username` and `password`, `ca.crt`, `tls.crt` and `tls.key`, or
                        `.dockerconfigjson`."
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: A Secret in the same namespace.
                      required:
                        - name
                    plainHttp:
                      description: Reach an `oci://` registry without TLS.
                      type: boolean
                    configMapRef:
                      description: A packaged chart in a ConfigMap, in place of a repository.
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: A ConfigMap in the same namespace.
                        key:
                          default: chart.tgz
                          description: The key in `binaryData`.
                          type: string
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                      required:
                        - name
                    catalogRef:
                      description: The chart of a CatalogEntry, in place of a repository. The entry's `overrideValues` come with it.
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The name of a CatalogEntry.
                        revision:
                          description: "One of the entry's `status.revisions`, as its rollout sets it. Unset: the entry as it is."
                          type: string
                          maxLength: 64
                        version:
                          description: Pins the chart to this version, if the entry allows it.
                          type: string
                          maxLength: 256
                      required:
                        - name
                    sourceRef:
                      description: The artifact of a Flux source, in place of a repository.
                      type: object
                      properties:
                        kind:
                          type: string
                          enum:
                            - HelmChart
                            - OCIRepository
                            - ExternalArtifact
                          description: Its kind, in `source.toolkit.fluxcd.io`.
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: Its name.
                        namespace:
                          description: "Its namespace. Default: the Release's. Another needs a trusted namespace, or an identity that may get the
                            source."
                          type: string
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      required:
                        - kind
                        - name
                  x-kubernetes-validations:
                    - rule: "[has(self.repository), has(self.configMapRef), has(self.catalogRef), has(self.sourceRef)].exists_one(named,
                        named)"
                      message: "name exactly one source: repository, configMapRef, catalogRef or sourceRef"
                    - rule: "!has(self.catalogRef) || !has(self.digest)"
                      message: digest does not go with catalogRef; the CatalogEntry pins its chart
                    - rule: "!has(self.sourceRef) || !has(self.digest)"
                      message: digest does not go with sourceRef; pin the chart in the Flux source
                    - rule: "!has(self.repository) || (has(self.name) && (has(self.version) || has(self.digest)))"
                      message: a repository needs name and version; version "*" is the newest
                    - rule: has(self.repository) || !(has(self.name) || has(self.version) || has(self.secretRef) || (has(self.plainHttp) &&
                        self.plainHttp))
                      message: name, version, secretRef and plainHttp belong with repository; remove them
                    - rule: has(self.repository) || !has(self.ignoreIndexDigest) || !self.ignoreIndexDigest
                      message: ignoreIndexDigest belongs with repository; remove it
                  description: Where the chart comes from.
                releaseName:
                  description: "The name of the Helm release. Default: the Release's name. Immutable."
                  type: string
                  maxLength: 53
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                targetNamespace:
                  description: "Holds the workload and Helm's storage. Default: the Release's namespace. Immutable."
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                createNamespace:
                  default: false
                  description: Create the target namespace if it is missing.
                  type: boolean
                kubeConfig:
                  description: Deploy to another cluster. Immutable; the Secret may change as long as it reaches the same cluster.
                  type: object
                  properties:
                    secretRef:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: A Secret in the same namespace.
                        key:
                          default: value
                          description: The key that holds the kubeconfig.
                          type: string
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                      required:
                        - name
                      description: "A self-contained kubeconfig: no `exec`, no file paths."
                  required:
                    - secretRef
                serviceAccountName:
                  description: "The ServiceAccount, in the Release's namespace, that deploys it. Default: `default`, or Belay's
                    `belay-helm` in a trusted namespace, or the kubeconfig's own user."
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                valuesFrom:
                  description: Values from Secrets and ConfigMaps. A later entry overrides an earlier one.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    properties:
                      kind:
                        type: string
                        enum:
                          - Secret
                          - ConfigMap
                        description: The kind of object that holds the values.
                      name:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        description: Its name, in the same namespace.
                      valuesKey:
                        default: values.yaml
                        description: The key to read, in `data` or `binaryData`.
                        type: string
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                      targetPath:
                        description: "Set the content as one string at this path, written as for `helm --set`. Unset: it is a values file."
                        type: string
                        maxLength: 250
                        pattern: ^(?:[^.\[=,\\]|\\.)+(?:\[\d+\])*(?:\.(?:[^.\[=,\\]|\\.)+(?:\[\d+\])*)*$
                      literal:
                        description: "With `flux.targetPaths`: the content is one string all the same."
                        type: boolean
                      optional:
                        default: false
                        description: Leave this entry out while the object or the key is missing.
                        type: boolean
                    required:
                      - kind
                      - name
                values:
                  description: Values for the chart. They override `valuesFrom`.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                valuesYaml:
                  description: A values file, which overrides `values`. Use it for a `null`, which a patch of `values` would drop.
                  type: string
                postRenderers:
                  description: Changes to the rendered objects, made in order. `crds/` is not changed.
                  maxItems: 16
                  type: array
                  items:
                    type: object
                    properties:
                      kustomize:
                        type: object
                        properties:
                          patches:
                            description: Applied in order.
                            type: array
                            items:
                              type: object
                              properties:
                                patch:
                                  type: string
                                  minLength: 1
                                  description: A strategic merge patch or a JSON 6902 patch, as YAML or JSON.
                                target:
                                  description: "The objects to patch. Unset: the one that a strategic merge patch names."
                                  type: object
                                  properties:
                                    group:
                                      description: A regular expression for the whole API group.
                                      type: string
                                      maxLength: 1024
                                    version:
                                      description: A regular expression for the whole API version.
                                      type: string
                                      maxLength: 1024
                                    kind:
                                      description: A regular expression for the whole kind.
                                      type: string
                                      maxLength: 1024
                                    name:
                                      description: A regular expression for the whole name.
                                      type: string
                                      maxLength: 1024
                                    namespace:
                                      description: A regular expression for the whole namespace.
                                      type: string
                                      maxLength: 1024
                                    labelSelector:
                                      description: As for `kubectl get -l`.
                                      type: string
                                      maxLength: 1024
                                    annotationSelector:
                                      description: The same syntax, for annotations.
                                      type: string
                                      maxLength: 1024
                              required:
                                - patch
                          images:
                            description: Applied after the patches.
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                  minLength: 1
                                  description: The image to change, without its tag.
                                newName:
                                  description: Replaces the name.
                                  type: string
                                newTag:
                                  description: Replaces the tag.
                                  type: string
                                digest:
                                  description: Pins the image to this digest.
                                  type: string
                              required:
                                - name
                        description: What kustomize is to change.
                    required:
                      - kustomize
                commonMetadata:
                  description: Set on each rendered object after `postRenderers`, but not on its Pod template.
                  type: object
                  properties:
                    labels:
                      description: They override the chart's labels.
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 63
                    annotations:
                      description: They override the chart's annotations.
                      type: object
                      additionalProperties:
                        type: string
                postRenderHooks:
                  default: false
                  description: Apply `postRenderers`, `commonMetadata` and `flux.originLabels` to hooks too.
                  type: boolean
                skipSchemaValidation:
                  description: Do not check the values against `values.schema.json`.
                  type: boolean
                flux:
                  description: Rules of Flux's helm-controller, for a release that it used to deploy.
                  type: object
                  properties:
                    originLabels:
                      description: Label each rendered object `helm.toolkit.fluxcd.io/name` and `/namespace`, with the Release's.
                      type: boolean
                    targetPaths:
                      description: Parse the content for a `targetPath` as `helm --set` does, and merge it with `values` in Flux's order.
                      type: boolean
                crds:
                  default: Upgrade
                  description: What each install and upgrade does with the chart's `crds/`. None of them deletes a CRD.
                  type: string
                  enum:
                    - Skip
                    - Create
                    - CreateReplace
                    - Upgrade
                takeOver:
                  default: false
                  description: May take over objects that exist, and that no live release lists.
                  type: boolean
                recreate:
                  description: The objects that may be deleted and made again when a change is immutable. Never one that holds data.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    properties:
                      group:
                        description: A regular expression for the whole API group.
                        type: string
                        maxLength: 1024
                      version:
                        description: A regular expression for the whole API version.
                        type: string
                        maxLength: 1024
                      kind:
                        description: A regular expression for the whole kind.
                        type: string
                        maxLength: 1024
                      name:
                        description: A regular expression for the whole name.
                        type: string
                        maxLength: 1024
                      namespace:
                        description: A regular expression for the whole namespace.
                        type: string
                        maxLength: 1024
                      labelSelector:
                        description: As for `kubectl get -l`.
                        type: string
                        maxLength: 1024
                      annotationSelector:
                        description: The same syntax, for annotations.
                        type: string
                        maxLength: 1024
                interval:
                  default: 10m
                  description: How often the source is asked for a new matching chart, and drift is looked for.
                  type: string
                  maxLength: 32
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('1s')
                      message: must be a duration of at least 1s, such as 90s or 1h30m
                timeout:
                  default: 5m
                  description: The limit for each hook and each wait.
                  type: string
                  maxLength: 32
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('1s')
                      message: must be a duration of at least 1s, such as 90s or 1h30m
                wait:
                  default: true
                  description: Count a revision as deployed only once its workloads are ready.
                  type: boolean
                install:
                  description: What differs until the release has been deployed once.
                  type: object
                  properties:
                    timeout:
                      description: In place of `spec.timeout`.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s')
                          message: must be a duration of at least 1s, such as 90s or 1h30m
                    wait:
                      description: In place of `spec.wait`.
                      type: boolean
                    skipHooks:
                      description: Run none of the chart's hooks.
                      type: boolean
                    crds:
                      description: In place of `spec.crds`.
                      type: string
                      enum:
                        - Skip
                        - Create
                        - CreateReplace
                        - Upgrade
                    remediation:
                      description: In place of `spec.remediation`.
                      type: object
                      properties:
                        retries:
                          default: 3
                          description: How many more attempts may fail after the first, before the Release is `Stalled`.
                          type: integer
                          minimum: 0
                          maximum: 1000
                        retryInterval:
                          description: The pause after a failed revision, in place of the back-off.
                          type: string
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          x-kubernetes-validations:
                            - rule: duration(self) >= duration('1s')
                              message: must be a duration of at least 1s, such as 90s or 1h30m
                        whenExhausted:
                          description: "Whether attempts go on, with back-off, once no retries are left. Default: `Stop` with `rollback`."
                          type: string
                          enum:
                            - Stop
                            - Continue
                upgrade:
                  description: What differs for an upgrade.
                  type: object
                  properties:
                    timeout:
                      description: In place of `spec.timeout`.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s')
                          message: must be a duration of at least 1s, such as 90s or 1h30m
                    wait:
                      description: In place of `spec.wait`.
                      type: boolean
                    skipHooks:
                      description: Run none of the chart's hooks.
                      type: boolean
                    cleanupOnFail:
                      description: If it fails, delete the objects that it has added, except those that hold data.
                      type: boolean
                rollback:
                  description: What differs for a rollback.
                  type: object
                  properties:
                    timeout:
                      description: In place of `spec.timeout`.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s')
                          message: must be a duration of at least 1s, such as 90s or 1h30m
                    wait:
                      description: In place of `spec.wait`.
                      type: boolean
                    skipHooks:
                      description: Run none of the chart's hooks.
                      type: boolean
                    cleanupOnFail:
                      description: If it fails, delete the objects that it has added, except those that hold data.
                      type: boolean
                health:
                  description: When objects count as ready.
                  type: object
                  properties:
                    ignore:
                      description: The objects that are not waited for, and that `Healthy` leaves out.
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        properties:
                          group:
                            description: A regular expression for the whole API group.
                            type: string
                            maxLength: 1024
                          version:
                            description: A regular expression for the whole API version.
                            type: string
                            maxLength: 1024
                          kind:
                            description: A regular expression for the whole kind.
                            type: string
                            maxLength: 1024
                          name:
                            description: A regular expression for the whole name.
                            type: string
                            maxLength: 1024
                          namespace:
                            description: A regular expression for the whole namespace.
                            type: string
                            maxLength: 1024
                          labelSelector:
                            description: As for `kubectl get -l`.
                            type: string
                            maxLength: 1024
                          annotationSelector:
                            description: The same syntax, for annotations.
                            type: string
                            maxLength: 1024
                    rules:
                      description: When objects of a kind are ready, in place of kstatus.
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        properties:
                          group:
                            description: "The API group. Unset: the core group."
                            type: string
                            maxLength: 253
                          kind:
                            type: string
                            minLength: 1
                            maxLength: 63
                            description: The kind.
                          current:
                            type: string
                            minLength: 1
                            maxLength: 4096
                            description: CEL over the object's fields that is true when it is ready.
                          failed:
                            description: CEL that is true when it has failed. It is asked first.
                            type: string
                            minLength: 1
                            maxLength: 4096
                        required:
                          - kind
                          - current
                maxHistory:
                  default: 5
                  description: How many revisions are kept. 0 keeps all.
                  type: integer
                  minimum: 0
                  maximum: 1000
                suspend:
                  description: Start no deploy and no repair. The Release keeps its ownership, and can still be deleted.
                  type: boolean
                adopt:
                  default: false
                  description: May take over a Helm release that was made outside Belay, or that another Release left orphaned.
                  type: boolean
                dependsOn:
                  description: Releases and other objects that must be ready before each install and upgrade. Deleted together with such a
                    Release, this one goes first.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    properties:
                      apiVersion:
                        description: "With `kind`: the API version of the object."
                        type: string
                        maxLength: 317
                        pattern: ^([a-z0-9][-.a-z0-9]*\/)?[a-z0-9][-a-z0-9]*$
                      kind:
                        description: "The kind of an object in the release's cluster, which is read as its identity. Unset: a Release."
                        type: string
                        maxLength: 63
                        pattern: ^[A-Za-z][-A-Za-z0-9]*$
                      name:
                        type: string
                        maxLength: 253
                        pattern: ^[^./%][^/%]*$
                        description: Its name.
                      namespace:
                        description: "Its namespace. Default: this Release's, or the target namespace for an object in a remote cluster."
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    required:
                      - name
                    x-kubernetes-validations:
                      - rule: has(self.apiVersion) == has(self.kind)
                        message: give both apiVersion and kind, or neither for a Release
                      - rule: has(self.kind) || self.name.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                        message: the name of a Release has only lower-case letters, digits, - and .
                approval:
                  default: Automatic
                  description: "`Manual`: an upgrade waits for `belay approve`. `Deletions`: only one that deletes or recreates an object
                    does."
                  type: string
                  enum:
                    - Automatic
                    - Manual
                    - Deletions
                test:
                  description: The chart's tests.
                  default: {}
                  type: object
                  properties:
                    enable:
                      default: false
                      description: Run the chart's tests once per revision. A failure is a failed revision.
                      type: boolean
                    timeout:
                      description: The limit for each test, in place of `spec.timeout`.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s')
                          message: must be a duration of at least 1s, such as 90s or 1h30m
                remediation:
                  description: What follows a failed revision.
                  default: {}
                  type: object
                  properties:
                    retries:
                      default: 3
                      description: How many more attempts may fail after the first, before the Release is `Stalled`.
                      type: integer
                      minimum: 0
                      maximum: 1000
                    retryInterval:
                      description: The pause after a failed revision, in place of the back-off.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s')
                          message: must be a duration of at least 1s, such as 90s or 1h30m
                    whenExhausted:
                      description: "Whether attempts go on, with back-off, once no retries are left. Default: `Stop` with `rollback`."
                      type: string
                      enum:
                        - Stop
                        - Continue
                    rollback:
                      default: false
                      description: Roll each failed revision back to the last good one.
                      type: boolean
                    keepLastFailure:
                      description: Do not roll back the failure at which the attempts stop.
                      type: boolean
                driftDetection:
                  description: Compares the live objects with the deployed revision.
                  default: {}
                  type: object
                  properties:
                    mode:
                      default: disabled
                      description: Every `interval`, `warn` reports drift, and `enabled` corrects it without a new revision.
                      type: string
                      enum:
                        - disabled
                        - warn
                        - enabled
                    ignore:
                      default: []
                      description: Fields that others may change.
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        properties:
                          paths:
                            minItems: 1
                            maxItems: 64
                            type: array
                            items:
                              type: string
                              maxLength: 1024
                              pattern: ^(\/([^~]|~[01])*)?$
                            description: JSON pointers, such as `/spec/replicas`. An empty one is the whole object.
                          target:
                            description: "The objects that they apply to. Unset: all."
                            type: object
                            properties:
                              group:
                                description: A regular expression for the whole API group.
                                type: string
                                maxLength: 1024
                              version:
                                description: A regular expression for the whole API version.
                                type: string
                                maxLength: 1024
                              kind:
                                description: A regular expression for the whole kind.
                                type: string
                                maxLength: 1024
                              name:
                                description: A regular expression for the whole name.
                                type: string
                                maxLength: 1024
                              namespace:
                                description: A regular expression for the whole namespace.
                                type: string
                                maxLength: 1024
                              labelSelector:
                                description: As for `kubectl get -l`.
                                type: string
                                maxLength: 1024
                              annotationSelector:
                                description: The same syntax, for annotations.
                                type: string
                                maxLength: 1024
                        required:
                          - paths
                deletion:
                  description: What deleting the Release does. Editable while it terminates.
                  default: {}
                  type: object
                  properties:
                    policy:
                      default: Uninstall
                      description: "`Orphan` leaves the workload running, and lists it on the Ownership record."
                      type: string
                      enum:
                        - Uninstall
                        - Orphan
                    skipHooks:
                      default: false
                      description: Uninstall without the chart's delete hooks.
                      type: boolean
                    timeout:
                      description: The limit for each delete hook and wait, in place of `spec.timeout`.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s')
                          message: must be a duration of at least 1s, such as 90s or 1h30m
                    orphanAfter:
                      description: "Give up a blocked uninstall this long after the deletion, and record what is left. Unset: never."
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('0s')
                          message: must be a duration of at least 0s, such as 90s or 1h30m
              required:
                - chart
              x-kubernetes-validations:
                - rule: has(self.targetNamespace) == has(oldSelf.targetNamespace) && (!has(self.targetNamespace) || self.targetNamespace
                    == oldSelf.targetNamespace)
                  message: "targetNamespace is immutable: Helm cannot move a release. Create a second Release with the new value, then
                    delete this one once that is Ready"
                  fieldPath: .targetNamespace
                - rule: has(self.kubeConfig) == has(oldSelf.kubeConfig) && (!has(self.kubeConfig) || self.kubeConfig ==
                    oldSelf.kubeConfig)
                  message: "kubeConfig is immutable: Helm cannot move a release. Create a second Release with the new value, then delete
                    this one once that is Ready"
                  fieldPath: .kubeConfig
              description: The Helm release that is wanted.
            status:
              description: What Belay found, derived from Helm's storage.
              default: {}
              type: object
              properties:
                observedGeneration:
                  default: -1
                  description: The generation that this status is about.
                  type: integer
                observedRequests:
                  description: A hash of the annotations of `belay retry`, `rollback` and `redeploy` that this status is about.
                  type: string
                revision:
                  description: The newest revision in Helm's storage, finished or not.
                  type: integer
                chartName:
                  description: The name inside the chart that the spec asks for, once it was fetched.
                  type: string
                chartVersion:
                  description: The chart version of the newest revision that Belay made.
                  type: string
                existing:
                  description: "Without `adopt`: the Helm release that is there already, while this Release does not own it."
                  type: object
                  properties:
                    revision:
                      type: integer
                      description: Its newest revision.
                    sameInputs:
                      description: Whether Belay made that from this Release's chart, values and post-renderers, if they can be read.
                      type: boolean
                    chartName:
                      description: Its chart, where that decides whether this Release needs `adopt`. Empty if unreadable.
                      type: string
                  required:
                    - revision
                cluster:
                  description: "With `kubeConfig`: the cluster that the Release is bound to, as `local` or the UID of its `kube-system`."
                  type: string
                drift:
                  description: The first 20 objects that have drifted, or could not be compared or corrected.
                  type: array
                  items:
                    type: string
                kept:
                  description: The objects that hold data and still exist, though the newest revision no longer has them.
                  type: array
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                        description: Its API version.
                      kind:
                        type: string
                        description: Its kind.
                      namespace:
                        description: Its namespace, if its kind has one.
                        type: string
                      name:
                        type: string
                        description: Its name.
                    required:
                      - apiVersion
                      - kind
                      - name
                differingCrds:
                  description: "The CRDs that differ from the chart's, and that `crds: Create` or a missing permission leaves alone."
                  type: array
                  items:
                    type: string
                heldInputs:
                  description: Changes of the inputs that nobody may have meant, and that are deployed only once they are accepted.
                  type: array
                  items:
                    type: object
                    properties:
                      change:
                        type: string
                        description: What has changed.
                      id:
                        type: string
                        description: "`belay retry` accepts the change by putting this in the annotation `belay.dev/accept`."
                    required:
                      - change
                      - id
                plan:
                  description: The upgrade that waits for approval.
                  type: object
                  properties:
                    id:
                      type: string
                      description: Names the inputs that it was made from. It is random, so it tells nothing of them.
                    chartVersion:
                      type: string
                      description: The chart version that it deploys.
                    summary:
                      type: string
                      description: How many objects it deletes, changes and so on.
                    changes:
                      type: array
                      items:
                        type: object
                        properties:
                          action:
                            type: string
                            enum:
                              - Delete
                              - Recreate
                              - TakeOver
                              - Change
                              - Create
                              - Keep
                            description: "`Keep`: the chart no longer has it, and it holds data or asks to stay."
                          object:
                            type: object
                            properties:
                              apiVersion:
                                type: string
                                description: Its API version.
                              kind:
                                type: string
                                description: Its kind.
                              namespace:
                                description: Its namespace, if its kind has one.
                                type: string
                              name:
                                type: string
                                description: Its name.
                            required:
                              - apiVersion
                              - kind
                              - name
                            description: The object.
                        required:
                          - action
                          - object
                      description: The first 30 objects that do not stay as they are, the gravest first. `belay diff` shows them all.
                    hooks:
                      type: array
                      items:
                        type: object
                        properties:
                          apiVersion:
                            type: string
                            description: Its API version.
                          kind:
                            type: string
                            description: Its kind.
                          namespace:
                            description: Its namespace, if its kind has one.
                            type: string
                          name:
                            type: string
                            description: Its name.
                        required:
                          - apiVersion
                          - kind
                          - name
                      description: The first 10 hooks that it runs.
                    isPartial:
                      description: Whether the chart renders only once its new CRDs exist, so that just those are listed.
                      type: boolean
                  required:
                    - id
                    - chartVersion
                    - summary
                    - changes
                    - hooks
                health:
                  description: What the condition `Healthy` rests on.
                  type: object
                  properties:
                    revision:
                      type: integer
                      description: The deployed revision that it is about.
                    revisionUid:
                      type: string
                      description: The UID of that revision's Secret, since an uninstall starts the numbers again.
                    objects:
                      description: The first 20 objects that are missing, have failed or are not ready.
                      type: array
                      items:
                        type: object
                        properties:
                          apiVersion:
                            type: string
                            description: Its API version.
                          kind:
                            type: string
                            description: Its kind.
                          namespace:
                            description: Its namespace, if its kind has one.
                            type: string
                          name:
                            type: string
                            description: Its name.
                          missing:
                            description: Whether it does not exist.
                            type: boolean
                        required:
                          - apiVersion
                          - kind
                          - name
                    unreadySince:
                      description: Since when there have been such objects.
                      type: string
                      format: date-time
                    firstHealthyAt:
                      description: When this revision was first healthy. Only `False` or a new revision starts that again.
                      type: string
                      format: date-time
                    degraded:
                      description: Whether `Healthy` has been `False` since it was last `True`. `release.recovered` ends that.
                      type: boolean
                    cause:
                      description: What keeps Belay from telling, where the cluster itself can be used.
                      type: object
                      properties:
                        type:
                          type: string
                          description: What kind of cause it is, such as `HookFailed` or `PermissionMissing`.
                        object:
                          description: The object that it is about.
                          type: object
                          properties:
                            apiVersion:
                              type: string
                              description: Its API version.
                            kind:
                              type: string
                              description: Its kind.
                            namespace:
                              description: Its namespace, if its kind has one.
                              type: string
                            name:
                              type: string
                              description: Its name.
                          required:
                            - apiVersion
                            - kind
                            - name
                        isForeign:
                          description: Whether the running hook belongs to a revision that Belay is not running, and so never stops.
                          type: boolean
                        user:
                          description: The user that lacks the permission, unless that is a kubeconfig's own.
                          type: string
                        permission:
                          description: The permission that is missing.
                          type: object
                          properties:
                            verb:
                              type: string
                              description: The verb.
                            group:
                              type: string
                              description: The API group.
                            resource:
                              type: string
                              description: The resource.
                            namespace:
                              description: The namespace, unless it is needed across the cluster.
                              type: string
                          required:
                            - verb
                            - group
                            - resource
                        permissions:
                          description: All that are missing, if there are several.
                          type: array
                          items:
                            type: object
                            properties:
                              verb:
                                type: string
                                description: The verb.
                              group:
                                type: string
                                description: The API group.
                              resource:
                                type: string
                                description: The resource.
                              namespace:
                                description: The namespace, unless it is needed across the cluster.
                                type: string
                            required:
                              - verb
                              - group
                              - resource
                        summary:
                          description: The cause alone, where the message goes on to give commands or to say what Belay does next.
                          type: string
                      required:
                        - type
                  required:
                    - revision
                    - revisionUid
                cause:
                  description: What keeps the Release from being `Ready`, or holds a change back.
                  type: object
                  properties:
                    type:
                      type: string
                      description: What kind of cause it is, such as `HookFailed` or `PermissionMissing`.
                    object:
                      description: The object that it is about.
                      type: object
                      properties:
                        apiVersion:
                          type: string
                          description: Its API version.
                        kind:
                          type: string
                          description: Its kind.
                        namespace:
                          description: Its namespace, if its kind has one.
                          type: string
                        name:
                          type: string
                          description: Its name.
                      required:
                        - apiVersion
                        - kind
                        - name
                    isForeign:
                      description: Whether the running hook belongs to a revision that Belay is not running, and so never stops.
                      type: boolean
                    user:
                      description: The user that lacks the permission, unless that is a kubeconfig's own.
                      type: string
                    permission:
                      description: The permission that is missing.
                      type: object
                      properties:
                        verb:
                          type: string
                          description: The verb.
                        group:
                          type: string
                          description: The API group.
                        resource:
                          type: string
                          description: The resource.
                        namespace:
                          description: The namespace, unless it is needed across the cluster.
                          type: string
                      required:
                        - verb
                        - group
                        - resource
                    permissions:
                      description: All that are missing, if there are several.
                      type: array
                      items:
                        type: object
                        properties:
                          verb:
                            type: string
                            description: The verb.
                          group:
                            type: string
                            description: The API group.
                          resource:
                            type: string
                            description: The resource.
                          namespace:
                            description: The namespace, unless it is needed across the cluster.
                            type: string
                        required:
                          - verb
                          - group
                          - resource
                    summary:
                      description: The cause alone, where the message goes on to give commands or to say what Belay does next.
                      type: string
                  required:
                    - type
                nextAttemptAt:
                  description: When Belay tries again after a failure.
                  type: string
                  format: date-time
                conditions:
                  default: []
                  description: As kstatus reads them.
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: "`Ready`, `Reconciling`, `Stalled` or, on a Release, `Healthy`. `Reconciling` and `Stalled` are present
                          only while they are true."
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether the condition holds.
                      reason:
                        type: string
                        description: The cause, in one word.
                      message:
                        type: string
                        description: The cause and the next step, for people.
                      observedGeneration:
                        description: The generation that the condition is about.
                        type: integer
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When `status` last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
          required:
            - spec
          description: A Helm release that Belay installs, upgrades once per change, and uninstalls.
          x-kubernetes-validations:
            - rule: "size((has(self.spec.releaseName) ? self.spec.releaseName : self.metadata.name)) <= 53"
              message: "Helm allows a release name of at most 53 characters: shorten the name, or set spec.releaseName"
            - rule: "(has(self.spec.releaseName) ? self.spec.releaseName : self.metadata.name) == (has(oldSelf.spec.releaseName) ?
                oldSelf.spec.releaseName : oldSelf.metadata.name)"
              message: "releaseName is immutable: Helm cannot move a release. Create a second Release with the new value, then delete
                this one once that is Ready"
              fieldPath: .spec.releaseName
