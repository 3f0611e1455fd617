# Written by `npm run generate` from libs/api.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: releasesets.belay.dev
spec:
  group: belay.dev
  scope: Namespaced
  names:
    kind: ReleaseSet
    listKind: ReleaseSetList
    plural: releasesets
    singular: releaseset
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
        - name: Clusters
          type: integer
          jsonPath: .status.clusters
        - name: Updated
          type: integer
          jsonPath: .status.updated
        - name: Ready Clusters
          type: integer
          jsonPath: .status.ready
        - name: Stage
          type: string
          jsonPath: .status.stage
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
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
                clusters:
                  type: object
                  properties:
                    selector:
                      type: object
                      properties:
                        matchLabels:
                          description: Labels that must all be there.
                          type: object
                          additionalProperties:
                            type: string
                            maxLength: 63
                            pattern: ^([a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?)?$
                          maxProperties: 32
                          x-kubernetes-validations:
                            - rule: self.all(key,
                                key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$'))
                              message: each key must be the key of a label
                        matchExpressions:
                          description: Requirements that must all hold.
                          maxItems: 32
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                                maxLength: 317
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?[a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$
                                description: The key of the label.
                              operator:
                                type: string
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                description: How the label relates to `values`.
                              values:
                                description: For `In` and `NotIn`.
                                maxItems: 1000
                                type: array
                                items:
                                  type: string
                                  maxLength: 63
                                  pattern: ^([a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?)?$
                            required:
                              - key
                              - operator
                            x-kubernetes-validations:
                              - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                message: In and NotIn need values; Exists and DoesNotExist take none
                      description: A label selector for kubeconfig Secrets (key `value`) and Cluster API Clusters in the set's namespace. An
                        empty one selects none.
                  required:
                    - selector
                  description: The clusters that get a Release.
                template:
                  type: object
                  properties:
                    spec:
                      type: object
                      x-kubernetes-validations:
                        - rule: has(self.targetNamespace) == has(oldSelf.targetNamespace) && (!has(self.targetNamespace) || self.targetNamespace
                            == oldSelf.targetNamespace)
                          message: "targetNamespace is immutable: Helm cannot move a release. Create a second Release with the new value, then
                            delete this one once that is Ready"
                          fieldPath: .targetNamespace
                        - rule: has(self.releaseName) == has(oldSelf.releaseName) && (!has(self.releaseName) || self.releaseName ==
                            oldSelf.releaseName)
                          message: "releaseName is immutable: Helm cannot move a release. Create a second set with the new name"
                          fieldPath: .releaseName
                        - rule: "!has(self.suspend) || !self.suspend"
                          message: suspend does not belong in a template; use the set's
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
                              maxLength: 650
                              pattern: ^[a-zA-Z0-9][-._a-zA-Z0-9]*(\/[a-zA-Z0-9][-._a-zA-Z0-9]*)*$|[$][{](cluster[.](name|labels[.][^}]+))[}]
                            version:
                              description: A version, or a range in the syntax of Helm. `"*"` is the newest. Optional beside `digest`.
                              type: string
                              minLength: 1
                              maxLength: 256
                            digest:
                              description: "Pins the content: the digest of an OCI manifest, or of the chart's archive."
                              type: string
                              maxLength: 471
                              pattern: ^sha256:[0-9a-f]{64}$|[$][{](cluster[.](name|labels[.][^}]+))[}]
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
                                  maxLength: 653
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|[$][{](cluster[.](name|labels[.][^}]+))[}]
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
                                  maxLength: 653
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|[$][{](cluster[.](name|labels[.][^}]+))[}]
                                  description: A ConfigMap in the same namespace.
                                key:
                                  description: The key in `binaryData`.
                                  type: string
                                  maxLength: 653
                                  pattern: ^[-._a-zA-Z0-9]+$|[$][{](cluster[.](name|labels[.][^}]+))[}]
                              required:
                                - name
                            catalogRef:
                              description: The chart of a CatalogEntry, in place of a repository. The entry's `overrideValues` come with it.
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 653
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|[$][{](cluster[.](name|labels[.][^}]+))[}]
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
                                  maxLength: 653
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|[$][{](cluster[.](name|labels[.][^}]+))[}]
                                  description: Its name.
                                namespace:
                                  description: "Its namespace. Default: the Release's. Another needs a trusted namespace, or an identity that may get the
                                    source."
                                  type: string
                                  maxLength: 463
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$|[$][{](cluster[.](name|labels[.][^}]+))[}]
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
                          maxLength: 453
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|[$][{](cluster[.](name|labels[.][^}]+))[}]
                        targetNamespace:
                          description: "Holds the workload and Helm's storage. Default: the Release's namespace. Immutable."
                          type: string
                          maxLength: 463
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$|[$][{](cluster[.](name|labels[.][^}]+))[}]
                        createNamespace:
                          description: Create the target namespace if it is missing.
                          type: boolean
                        serviceAccountName:
                          description: "The ServiceAccount, in the Release's namespace, that deploys it. Default: `default`, or Belay's
                            `belay-helm` in a trusted namespace, or the kubeconfig's own user."
                          type: string
                          maxLength: 653
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|[$][{](cluster[.](name|labels[.][^}]+))[}]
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
                                maxLength: 653
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|[$][{](cluster[.](name|labels[.][^}]+))[}]
                                description: Its name, in the same namespace.
                              valuesKey:
                                description: The key to read, in `data` or `binaryData`.
                                type: string
                                maxLength: 653
                                pattern: ^[-._a-zA-Z0-9]+$|[$][{](cluster[.](name|labels[.][^}]+))[}]
                              targetPath:
                                description: "Set the content as one string at this path, written as for `helm --set`. Unset: it is a values file."
                                type: string
                                maxLength: 650
                                pattern: ^(?:[^.\[=,\\]|\\.)+(?:\[\d+\])*(?:\.(?:[^.\[=,\\]|\\.)+(?:\[\d+\])*)*$|[$][{](cluster[.](name|labels[.][^}]+))[}]
                              literal:
                                description: "With `flux.targetPaths`: the content is one string all the same."
                                type: boolean
                              optional:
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
                          description: What each install and upgrade does with the chart's `crds/`. None of them deletes a CRD.
                          type: string
                          enum:
                            - Skip
                            - Create
                            - CreateReplace
                            - Upgrade
                        takeOver:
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
                          description: How often the source is asked for a new matching chart, and drift is looked for.
                          type: string
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          x-kubernetes-validations:
                            - rule: duration(self) >= duration('1s')
                              message: must be a duration of at least 1s, such as 90s or 1h30m
                        timeout:
                          description: The limit for each hook and each wait.
                          type: string
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          x-kubernetes-validations:
                            - rule: duration(self) >= duration('1s')
                              message: must be a duration of at least 1s, such as 90s or 1h30m
                        wait:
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
                          description: How many revisions are kept. 0 keeps all.
                          type: integer
                          minimum: 0
                          maximum: 1000
                        suspend:
                          description: Start no deploy and no repair. The Release keeps its ownership, and can still be deleted.
                          type: boolean
                        adopt:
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
                                maxLength: 717
                                pattern: ^([a-z0-9][-.a-z0-9]*\/)?[a-z0-9][-a-z0-9]*$|[$][{](cluster[.](name|labels[.][^}]+))[}]
                              kind:
                                description: "The kind of an object in the release's cluster, which is read as its identity. Unset: a Release."
                                type: string
                                maxLength: 463
                                pattern: ^[A-Za-z][-A-Za-z0-9]*$|[$][{](cluster[.](name|labels[.][^}]+))[}]
                              name:
                                type: string
                                maxLength: 653
                                pattern: ^[^./%][^/%]*$|[$][{](cluster[.](name|labels[.][^}]+))[}]
                                description: Its name.
                              namespace:
                                description: "Its namespace. Default: this Release's, or the target namespace for an object in a remote cluster."
                                type: string
                                maxLength: 463
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$|[$][{](cluster[.](name|labels[.][^}]+))[}]
                            required:
                              - name
                            x-kubernetes-validations:
                              - rule: has(self.apiVersion) == has(self.kind)
                                message: give both apiVersion and kind, or neither for a Release
                        approval:
                          description: "`Manual`: an upgrade waits for `belay approve`. `Deletions`: only one that deletes or recreates an object
                            does."
                          type: string
                          enum:
                            - Automatic
                            - Manual
                            - Deletions
                        test:
                          description: The chart's tests.
                          type: object
                          properties:
                            enable:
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
                          type: object
                          properties:
                            retries:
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
                              description: Roll each failed revision back to the last good one.
                              type: boolean
                            keepLastFailure:
                              description: Do not roll back the failure at which the attempts stop.
                              type: boolean
                        driftDetection:
                          description: Compares the live objects with the deployed revision.
                          type: object
                          properties:
                            mode:
                              description: Every `interval`, `warn` reports drift, and `enabled` corrects it without a new revision.
                              type: string
                              enum:
                                - disabled
                                - warn
                                - enabled
                            ignore:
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
                                      maxLength: 1424
                                      pattern: ^(\/([^~]|~[01])*)?$|[$][{](cluster[.](name|labels[.][^}]+))[}]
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
                          type: object
                          properties:
                            policy:
                              description: "`Orphan` leaves the workload running, and lists it on the Ownership record."
                              type: string
                              enum:
                                - Uninstall
                                - Orphan
                            skipHooks:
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
                      description: A Release's spec without `kubeConfig`. Its strings may have `${cluster.name}` and `${cluster.labels.KEY}`.
                        `releaseName` defaults to the set's name.
                  required:
                    - spec
                  description: What each cluster gets.
                overrides:
                  description: Values for some clusters. A later entry wins.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    properties:
                      selector:
                        type: object
                        properties:
                          matchLabels:
                            description: Labels that must all be there.
                            type: object
                            additionalProperties:
                              type: string
                              maxLength: 63
                              pattern: ^([a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?)?$
                            maxProperties: 32
                            x-kubernetes-validations:
                              - rule: self.all(key,
                                  key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$'))
                                message: each key must be the key of a label
                          matchExpressions:
                            description: Requirements that must all hold.
                            maxItems: 32
                            type: array
                            items:
                              type: object
                              properties:
                                key:
                                  type: string
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?[a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$
                                  description: The key of the label.
                                operator:
                                  type: string
                                  enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                  description: How the label relates to `values`.
                                values:
                                  description: For `In` and `NotIn`.
                                  maxItems: 1000
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 63
                                    pattern: ^([a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?)?$
                              required:
                                - key
                                - operator
                              x-kubernetes-validations:
                                - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                  message: In and NotIn need values; Exists and DoesNotExist take none
                        description: A label selector for the clusters. An empty one selects none.
                      values:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: Merged over the template's `values`, so its `valuesYaml` still wins. It may have the same variables.
                    required:
                      - selector
                      - values
                rollout:
                  description: How a change reaches the clusters, which are its members.
                  type: object
                  properties:
                    stages:
                      description: In order. The members that no stage selects come last.
                      maxItems: 16
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 63
                            pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                            description: Its name.
                          selector:
                            description: "A label selector for its members, of those that no earlier stage has. Empty: none. Unset, in the last
                              stage only: all."
                            type: object
                            properties:
                              matchLabels:
                                description: Labels that must all be there.
                                type: object
                                additionalProperties:
                                  type: string
                                  maxLength: 63
                                  pattern: ^([a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?)?$
                                maxProperties: 32
                                x-kubernetes-validations:
                                  - rule: self.all(key,
                                      key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$'))
                                    message: each key must be the key of a label
                              matchExpressions:
                                description: Requirements that must all hold.
                                maxItems: 32
                                type: array
                                items:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?[a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$
                                      description: The key of the label.
                                    operator:
                                      type: string
                                      enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                      description: How the label relates to `values`.
                                    values:
                                      description: For `In` and `NotIn`.
                                      maxItems: 1000
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 63
                                        pattern: ^([a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?)?$
                                  required:
                                    - key
                                    - operator
                                  x-kubernetes-validations:
                                    - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                      message: In and NotIn need values; Exists and DoesNotExist take none
                          soak:
                            default: 0s
                            description: How long each member must stay healthy before the next stage starts.
                            type: string
                            maxLength: 32
                            pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                            x-kubernetes-validations:
                              - rule: duration(self) >= duration('0s')
                                message: must be a duration of at least 0s, such as 90s or 1h30m
                          approval:
                            default: Automatic
                            description: "`Manual`: the stage starts only after `belay approve`."
                            type: string
                            enum:
                              - Automatic
                              - Manual
                        required:
                          - name
                      x-kubernetes-validations:
                        - rule: self.all(stage, self.exists_one(other, other.name == stage.name))
                          message: two stages have the same name
                        - rule: self.all(stage, has(stage.selector) || stage.name == self[size(self) - 1].name)
                          message: a stage without a selector takes all that are left, so only the last may have none
                    maxUnavailable:
                      description: "How many members may be taking a change at once: a number, or a percentage of all, rounded down. At least
                        1, and at most 100 count. Default: `25%`."
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                        - rule: "type(self) == string ? self.matches('^(100|[1-9]?[0-9])%$') : self >= 0"
                          message: must be a number such as 2, or a percentage such as 25%
                whenUnselected:
                  default: Keep
                  description: What becomes of the Release of a cluster that still exists, and is no longer selected.
                  type: string
                  enum:
                    - Keep
                    - Uninstall
                    - Orphan
                suspend:
                  description: Create, change and delete no Release. The set can still be deleted.
                  type: boolean
              required:
                - clusters
                - template
              description: The clusters, and the release that is wanted on them.
            status:
              description: What Belay found, derived from the Releases.
              default: {}
              type: object
              properties:
                observedGeneration:
                  default: -1
                  description: The generation that this status is about.
                  type: integer
                clusters:
                  description: How many clusters are selected.
                  type: integer
                updated:
                  description: How many of them have been given today's template.
                  type: integer
                ready:
                  description: How many of them are `Ready`, with that template or an earlier one.
                  type: integer
                stage:
                  description: The stage that the rollout is at, until it has finished.
                  type: string
                chart:
                  description: The version that the Releases are pinned to, if the template has a range.
                  type: object
                  properties:
                    source:
                      type: string
                      description: A hash of the template's `chart`.
                    version:
                      type: string
                      description: The version that its range resolves to.
                  required:
                    - source
                    - version
                selector:
                  description: A hash of the last selector that selected a cluster.
                  type: string
                unselected:
                  description: The first 100 clusters that are not selected, and keep their Release.
                  type: array
                  items:
                    type: string
                rollout:
                  description: Where the rollout stands.
                  type: object
                  properties:
                    id:
                      type: string
                      description: Changes each time that the rollout starts from the first stage.
                    revision:
                      type: string
                      description: A hash of the template that is rolled out, with its chart version.
                    phase:
                      type: string
                      enum:
                        - Progressing
                        - Soaking
                        - AwaitingApproval
                        - Blocked
                        - Halted
                        - Suspended
                        - Finished
                      description: "What it is doing. `Blocked`: it waits only for members that cannot take the change."
                    plan:
                      description: What an Approval must name to start the stage that waits.
                      type: string
                    stages:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: Its name, or `(others)`.
                          startedAt:
                            description: When this rollout reached it.
                            type: string
                            format: date-time
                          isApproved:
                            description: Whether an Approval started it.
                            type: boolean
                          revision:
                            description: The last revision that was good in it.
                            type: string
                          members:
                            type: integer
                            description: How many members it has.
                          updated:
                            type: integer
                            description: How many of them have the change.
                          ready:
                            type: integer
                            description: How many of them are `Ready`, with the change or without.
                        required:
                          - name
                          - members
                          - updated
                          - ready
                      description: The stages, in order.
                    updating:
                      description: The members that have a place within `maxUnavailable`.
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: Its name.
                          ticket:
                            type: string
                            description: Its Release has this in the annotation `belay.dev/rollout` once it is written.
                        required:
                          - name
                          - ticket
                    failed:
                      description: The first 100 members that halt the rollout.
                      type: array
                      items:
                        type: string
                  required:
                    - id
                    - revision
                    - phase
                    - stages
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
          description: Keeps a Release for each selected cluster, and rolls changes out in stages.
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 63
              message: "the name goes into a label, which holds at most 63 characters: shorten it"
            - rule: has(self.spec.template.spec.releaseName) || size(self.metadata.name) <= 53
              message: "Helm allows a release name of at most 53 characters: shorten the name, or set spec.template.spec.releaseName"
