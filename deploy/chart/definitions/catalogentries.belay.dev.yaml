# Written by `npm run generate` from libs/api.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: catalogentries.belay.dev
spec:
  group: belay.dev
  scope: Cluster
  names:
    kind: CatalogEntry
    listKind: CatalogEntryList
    plural: catalogentries
    singular: catalogentry
    categories:
      - belay
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Kind
          type: string
          jsonPath: .spec.kind
        - name: Group
          type: string
          jsonPath: .spec.group
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Chart
          type: string
          jsonPath: .status.chartName
        - name: Version
          type: string
          jsonPath: .status.chartVersion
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
                group:
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)+$
                  x-kubernetes-validations:
                    - rule: self != 'belay.dev' && !["k8s.io","kubernetes.io"].exists(own, ('.' + self).endsWith('.' + own))
                      message: must be a domain of your own, not one of Kubernetes' or Belay's
                  description: The API group of the new kind, such as `apps.example.com`. Immutable.
                version:
                  default: v1alpha1
                  description: The API version of the new kind, not the chart's. Immutable.
                  type: string
                  maxLength: 63
                  pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                kind:
                  type: string
                  maxLength: 59
                  pattern: ^[A-Z][a-zA-Z0-9]*$
                  description: The name of the new kind, such as `Postgres`. Immutable.
                plural:
                  description: "Its plural. Default: the kind in lower case, with `s`, `es` or `ies`. Immutable."
                  type: string
                  maxLength: 63
                  pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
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
                          description: A Secret in Belay's namespace.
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
                          description: A ConfigMap in Belay's namespace.
                        key:
                          default: chart.tgz
                          description: The key in `binaryData`.
                          type: string
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                      required:
                        - name
                  x-kubernetes-validations:
                    - rule: has(self.repository) != has(self.configMapRef)
                      message: "name exactly one source: repository or configMapRef"
                    - rule: "!has(self.repository) || (has(self.name) && (has(self.version) || has(self.digest)))"
                      message: a repository needs name and version; version "*" is the newest
                    - rule: has(self.repository) || !(has(self.name) || has(self.version) || has(self.secretRef) || (has(self.plainHttp) &&
                        self.plainHttp))
                      message: name, version, secretRef and plainHttp belong with repository; remove them
                    - rule: has(self.repository) || !has(self.ignoreIndexDigest) || !self.ignoreIndexDigest
                      message: ignoreIndexDigest belongs with repository; remove it
                  description: Where the chart comes from. A change upgrades every instance.
                releasePrefix:
                  default: ""
                  description: Goes before an instance's name to make the name of its Release. Immutable.
                  type: string
                  maxLength: 40
                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?\.)*([a-z0-9][-a-z0-9]*)?$
                labels:
                  description: Labels for each Release.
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
                    - rule: self.all(key, !key.startsWith('belay.dev/'))
                      message: labels under belay.dev/ are Belay's own
                overrideValues:
                  description: Values that win over each instance's. Tenants can read them in their Release.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                serviceAccountName:
                  description: "The ServiceAccount, in the instance's namespace, that deploys it. Default: as for a Release."
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
              required:
                - group
                - kind
                - chart
              x-kubernetes-validations:
                - rule: has(self.group) == has(oldSelf.group) && (!has(self.group) || self.group == oldSelf.group)
                  message: "group is immutable: instances and their Releases depend on it. Create a second entry"
                  fieldPath: .group
                - rule: has(self.version) == has(oldSelf.version) && (!has(self.version) || self.version == oldSelf.version)
                  message: "version is immutable: instances and their Releases depend on it. Create a second entry"
                  fieldPath: .version
                - rule: has(self.kind) == has(oldSelf.kind) && (!has(self.kind) || self.kind == oldSelf.kind)
                  message: "kind is immutable: instances and their Releases depend on it. Create a second entry"
                  fieldPath: .kind
                - rule: has(self.plural) == has(oldSelf.plural) && (!has(self.plural) || self.plural == oldSelf.plural)
                  message: "plural is immutable: instances and their Releases depend on it. Create a second entry"
                  fieldPath: .plural
                - rule: has(self.releasePrefix) == has(oldSelf.releasePrefix) && (!has(self.releasePrefix) || self.releasePrefix ==
                    oldSelf.releasePrefix)
                  message: "releasePrefix is immutable: instances and their Releases depend on it. Create a second entry"
                  fieldPath: .releasePrefix
              description: The kind, and the chart behind it.
            status:
              description: Whether the kind is served.
              default: {}
              type: object
              properties:
                observedGeneration:
                  default: -1
                  description: The generation that this status is about.
                  type: integer
                chartName:
                  description: The name of the chart that the schema was last taken from.
                  type: string
                chartVersion:
                  description: Its version.
                  type: string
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
          description: Offers a chart as a kind of its own. Each instance of that kind becomes a Release.
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 63
              message: "the name goes into a label, which holds at most 63 characters: shorten it"
