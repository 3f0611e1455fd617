{{- /* Otherwise whoever may edit a Release could switch its approval off, along with the change. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: belay-approval
  labels:
    app.kubernetes.io/name: belay
    {{- include "belay.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [belay.dev], apiVersions: ['*'], resources: [releases], operations: [UPDATE] }
  matchConditions:
    - name: approval-is-loosened
      expression: >-
        oldObject.spec.?approval.orValue('Automatic') != 'Automatic'
        && !(object.spec.?approval.orValue('Automatic') in ['Manual', string(oldObject.spec.approval)])
  validations:
    - message: Only someone who may approve this Release may loosen its spec.approval. Ask for the role belay-releases-approve.
      reason: Forbidden
      expression: >-
        authorizer.group('belay.dev').resource('approvals').namespace(object.metadata.namespace)
        .name(object.metadata.name).check('patch').allowed()
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: belay-approval
  labels:
    app.kubernetes.io/name: belay
    {{- include "belay.labels" $ | nindent 4 }}
spec:
  policyName: belay-approval
  validationActions: [Deny]
