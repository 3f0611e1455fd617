# Written by `npm run generate` from libs/api.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: approvals.belay.dev
spec:
  group: belay.dev
  scope: Namespaced
  names:
    kind: Approval
    listKind: ApprovalList
    plural: approvals
    singular: approval
    categories:
      - belay
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Plan
          type: string
          jsonPath: .spec.plan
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
                plan:
                  type: string
                  minLength: 1
                  maxLength: 64
                  description: A Release's `status.plan.id`, or the `status.rollout.plan` of a rollout.
              required:
                - plan
              description: What is approved.
          required:
            - spec
          description: Lets the held upgrade of the Release of the same name go ahead or, named `releaseset.NAME` or, in Belay's
            namespace, `catalogentry.NAME`, the next stage of that rollout. It is a kind of its own so that approving
            can be granted apart from editing.
