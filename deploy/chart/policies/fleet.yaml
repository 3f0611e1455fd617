# What the fleet app's ServiceAccount may write. templates/app-policies.yaml makes a ValidatingAdmissionPolicy of each.

belay-fleet-releases:
  spec:
    matchConstraints:
      resourceRules:
        - { apiGroups: [belay.dev], apiVersions: ['*'], resources: [releases], operations: [CREATE, UPDATE, DELETE] }
    validations:
      - message: The fleet app may write only the Releases of a ReleaseSet, which have a kubeconfig.
        expression: >-
          [object, oldObject].all(each, each == null
            || ('belay.dev/set' in each.metadata.?labels.orValue({}) && has(each.spec.kubeConfig)))

belay-fleet-templates:
  spec:
    matchConstraints:
      resourceRules:
        - { apiGroups: [apps], apiVersions: ['*'], resources: [controllerrevisions], operations: [CREATE, DELETE] }
    validations:
      - message: The fleet app may write only the ControllerRevisions that hold the templates of a ReleaseSet.
        expression: >-
          [object, oldObject].all(each, each == null || ('belay.dev/template-of' in each.metadata.?labels.orValue({})
            && each.metadata.?ownerReferences.orValue([]).map(owner, owner.kind) == ['ReleaseSet']))
