# Written by `npm run generate` from libs/api.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: metadatapolicies.belay.dev
spec:
  group: belay.dev
  scope: Cluster
  names:
    kind: MetadataPolicy
    listKind: MetadataPolicyList
    plural: metadatapolicies
    singular: metadatapolicy
    categories:
      - belay
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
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
                resources:
                  minItems: 1
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    properties:
                      group:
                        default: ""
                        description: The API group, with no version and no wildcard. Empty for the core group.
                        type: string
                        maxLength: 253
                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                      resource:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                        description: The plural in lower case, as `kubectl api-resources` prints it. No wildcard and no subresource.
                    required:
                      - resource
                    x-kubernetes-validations:
                      - rule: self.group != '' || !(self.resource in ["secrets"])
                        message: "Secrets cannot be guarded: their contents would be sent to the guard"
                      - rule: self.group != 'authentication.k8s.io'
                        message: "reviews cannot be guarded: they hold credentials and are not stored"
                      - rule: self.group != 'authorization.k8s.io'
                        message: "reviews cannot be guarded: they are not stored"
                      - rule: self.group != 'coordination.k8s.io'
                        message: "Leases cannot be guarded: leader election must never wait for a webhook"
                      - rule: self.group != 'admissionregistration.k8s.io'
                        message: "this group cannot be guarded: the API server sends it to no webhook"
                      - rule: self.group != 'belay.dev' || !(self.resource in ["ownerships","metadatapolicies"])
                        message: "this resource cannot be guarded: Belay must be able to run, and be repaired, without the guard"
                  description: What to guard, in every version and namespace.
                ownedPrefixes:
                  description: Labels and annotations whose keys start with one of these are the writer's own, and are not kept.
                  maxItems: 64
                  type: array
                  items:
                    type: string
                    maxLength: 317
                    pattern: ^[a-zA-Z0-9][-a-zA-Z0-9_./]*$
                liveLabels:
                  description: Labels whose stored value wins over the one in the write.
                  maxItems: 64
                  type: array
                  items:
                    type: string
                    maxLength: 317
                    pattern: ^[a-zA-Z0-9][-a-zA-Z0-9_./]*$
                keepSuspend:
                  default: true
                  description: Whether `spec.suspend` is kept when the write does not state it.
                  type: boolean
              required:
                - resources
              description: What to guard, and how.
          required:
            - spec
          description: Has the metadata guard keep what a full replace would drop. Release and HelmRelease are guarded without one.
