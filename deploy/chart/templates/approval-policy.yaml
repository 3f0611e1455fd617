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
{{- /* Any change of the stages could move clusters out of the one that needs an approval. */}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: belay-stage-approval
  labels:
    app.kubernetes.io/name: belay
    {{- include "belay.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [belay.dev], apiVersions: ['*'], resources: [releasesets], operations: [UPDATE] }
  matchConditions:
    - name: stages-with-an-approval-are-changed
      expression: >-
        oldObject.spec.?rollout.?stages.orValue([]).exists(stage, stage.approval == 'Manual')
        && object.spec.?rollout.?stages.orValue([]) != oldObject.spec.rollout.stages
  validations:
    - message: Only someone who may approve this ReleaseSet may change its stages, since one needs an approval. Ask for the role belay-releases-approve.
      reason: Forbidden
      expression: >-
        authorizer.group('belay.dev').resource('approvals').namespace(object.metadata.namespace)
        .name('releaseset.' + object.metadata.name).check('patch').allowed()
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: belay-stage-approval
  labels:
    app.kubernetes.io/name: belay
    {{- include "belay.labels" $ | nindent 4 }}
spec:
  policyName: belay-stage-approval
  validationActions: [Deny]
