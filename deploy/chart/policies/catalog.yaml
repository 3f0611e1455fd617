# What the catalog's ServiceAccount may write. templates/app-policies.yaml makes a ValidatingAdmissionPolicy of each.

belay-catalog-roles:
  # It is checked against each CRD that the catalog did not make.
  paramRef:
    selector:
      matchExpressions: [{ key: belay.dev/catalog-entry, operator: DoesNotExist }]
    parameterNotFoundAction: Deny
  spec:
    paramKind: { apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition }
    matchConstraints:
      resourceRules:
        - {
            apiGroups: [rbac.authorization.k8s.io],
            apiVersions: ['*'],
            resources: [clusterroles],
            operations: [UPDATE],
          }
    variables:
      - name: rules
        expression: 'has(object.rules) && object.rules != null ? object.rules : []'
    validations:
      - message: The catalog may change only the rules of a role.
        expression: >-
          !has(object.aggregationRule) && object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({})
      - message: The catalog may grant permissions only on named resources, in groups that are not Kubernetes' own.
        expression: >-
          variables.rules.all(rule, !has(rule.nonResourceURLs)
            && size(rule.apiGroups) == 1 && rule.apiGroups[0].contains('.')
            && !['.k8s.io', '.kubernetes.io'].exists(own, ('.' + rule.apiGroups[0]).endsWith(own))
            && size(rule.resources) == 1 && rule.resources[0].matches('^[-a-z0-9]+(/status)?$'))
      - message: The catalog may grant no permission on a kind that it did not make.
        expression: >-
          !variables.rules.exists(rule, rule.apiGroups[0] == params.spec.group
            && rule.resources[0].split('/')[0] == params.spec.names.plural)

belay-catalog-crds:
  spec:
    matchConstraints:
      resourceRules:
        - apiGroups: [apiextensions.k8s.io]
          apiVersions: ['*']
          resources: [customresourcedefinitions]
          operations: [CREATE, UPDATE]
    validations:
      - message: The catalog may write only the CRDs that it made.
        expression: >-
          [object, oldObject].all(crd, crd == null || 'belay.dev/catalog-entry' in crd.metadata.?labels.orValue({}))

belay-catalog-releases:
  spec:
    matchConstraints:
      resourceRules:
        - { apiGroups: [belay.dev], apiVersions: ['*'], resources: [releases], operations: [CREATE, UPDATE, DELETE] }
    validations:
      - message: The catalog may write only the Releases that it made.
        expression: >-
          [object, oldObject].all(each, each == null || 'belay.dev/instance-name' in each.metadata.?labels.orValue({}))
      - message: The catalog may deploy only the chart of a CatalogEntry, in the Release's own namespace.
        expression: >-
          object == null || (oldObject != null && object.spec == oldObject.spec) || (has(object.spec.chart.catalogRef)
            && !['kubeConfig', 'targetNamespace'].exists(field, field in object.spec))
