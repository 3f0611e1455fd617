releases:
  - metadata:
      finalizers: [belay.dev/uninstall]
      generation: 2
      name: web
      uid: e5b776a0-30ae-478d-a59b-8e0a8e35301c
    spec:
      adopt: false
      chart: { configMapRef: { key: chart.tgz, name: app-chart } }
      crds: Create
      createNamespace: false
      deletion: { policy: Uninstall, skipHooks: false }
      driftDetection: { ignore: [], mode: disabled }
      interval: 10m
      maxHistory: 5
      remediation: { retries: 0, rollback: true }
      test: { enable: false }
      timeout: 20m
      values: { colour: blue, extra: [new, Not_A_Name], hooks: [post-rollback] }
      wait: true
    status:
      chartName: app
      chartVersion: 1.0.0
      conditions:
        - lastTransitionTime: 2026-12-30T11:34:31Z
          message: "The upgrade of Helm release rollback-failed/web failed: failed to create resource: server-side apply failed for object rollback-failed/Not_A_Name /v1, Kind=ConfigMap: ConfigMap \"<values.extra[1]>\" is invalid: metadata.name: Invalid value: \"<values.extra[1]>\": a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*'). The rollback to revision 1 failed: resource Job/rollback-failed/<values.hooks[0]> not ready. status: Failed, message: Job Failed. failed: 1/1. The retries are spent (failed revisions: 1). Belay tries again only on new values, a new chart or a new belay.dev/retry annotation."
          observedGeneration: 2
          reason: UpgradeFailed
          status: 'False'
          type: Ready
        - lastTransitionTime: 2026-12-30T11:34:31Z
          message: "The upgrade of Helm release rollback-failed/web failed: failed to create resource: server-side apply failed for object rollback-failed/Not_A_Name /v1, Kind=ConfigMap: ConfigMap \"<values.extra[1]>\" is invalid: metadata.name: Invalid value: \"<values.extra[1]>\": a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*'). The rollback to revision 1 failed: resource Job/rollback-failed/<values.hooks[0]> not ready. status: Failed, message: Job Failed. failed: 1/1. The retries are spent (failed revisions: 1). Belay tries again only on new values, a new chart or a new belay.dev/retry annotation."
          observedGeneration: 2
          reason: UpgradeFailed
          status: 'True'
          type: Stalled
      observedGeneration: 2
      revision: 3
record:
  metadata: { name: rollback-failed.web.d366102386445a51, uid: 8da32d28-db42-4e67-8c0e-33837bebb1e1 }
  spec:
    access: { user: system:serviceaccount:rollback-failed:default }
    attempts:
      failedRevisions: 1
      failures: 1
      message: "The upgrade of Helm release rollback-failed/web failed: failed to create resource: server-side apply failed for object rollback-failed/Not_A_Name /v1, Kind=ConfigMap: ConfigMap \"<values.extra[1]>\" is invalid: metadata.name: Invalid value: \"<values.extra[1]>\": a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')."
      nextAt: 2026-12-30T11:34:28.639Z
      of: c78a12e9394194ea2ba8bcbf5c7a7018a1279f2d
      reason: UpgradeFailed
      revision: 2
      rollback:
        outcome: 'The rollback to revision 1 failed: resource Job/rollback-failed/<values.hooks[0]> not ready. status: Failed, message: Job Failed. failed: 1/1.'
        revision: 3
        to: 1
    chart:
      digest: b491c5936ada3a5cf06a418709d338541b1400203ade9a415e12329fbda4d5a9
      name: app
      source: 3c121e360a71f738df37adaa12b4a18e2c21a1ae
      version: 1.0.0
    confirmedAs: 8da32d28-db42-4e67-8c0e-33837bebb1e1
    inventory:
      chartVersion: 1.0.0
      everDeployed: true
      objects:
        - { apiVersion: v1, kind: ConfigMap, name: web, namespace: rollback-failed }
        - { apiVersion: v1, kind: ConfigMap, name: new, namespace: rollback-failed }
        - { apiVersion: v1, kind: ConfigMap, name: Not_A_Name, namespace: rollback-failed }
      revision: 3
    lastRun: { operation: rollback, revision: 3, until: 2026-12-30T11:34:27.290Z }
    owner:
      kind: Release
      name: web
      namespace: rollback-failed
      uid: e5b776a0-30ae-478d-a59b-8e0a8e35301c
    phase: Owned
    release: { cluster: local, name: web, namespace: rollback-failed }
revisions:
  - metadata:
      labels:
        belay.dev/digest: 6def74451fdde50b565134d3541ba77d1eab0e9b
        belay.dev/owner: 9037c6ef3a47ebb2fd0e9e183acb00b1c716fe2c
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '1'
        modifiedAt: '1798630456'
        name: web
        owner: helm
        status: deployed
        version: '1'
      name: sh.helm.release.v1.web.v1
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:15.651578766Z
        last_deployed: 2026-12-30T11:34:15.651578766Z
        description: Install complete
        status: deployed
      config: { colour: red, hooks: [post-rollback] }
      manifest: |
        ---
        # Source: app/templates/all.yaml
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: web }
        data: { colour: "red" }
      hooks:
        - name: post-rollback
          kind: Job
          path: app/templates/all.yaml
          manifest: |
            apiVersion: batch/v1
            kind: Job
            metadata: { name: post-rollback, annotations: { helm.sh/hook: post-rollback } }
            spec: { template: { spec: { restartPolicy: Never, containers: [{ name: hook, image: hook }] } } }
          events: [post-rollback]
          last_run: { phase: '' }
      version: 1
      namespace: rollback-failed
      apply_method: ssa
  - metadata:
      labels:
        belay.dev/digest: 0f3dab125dab380f3fa823a649a78e1158296dba
        belay.dev/owner: 9037c6ef3a47ebb2fd0e9e183acb00b1c716fe2c
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '2'
        modifiedAt: '1798630456'
        name: web
        owner: helm
        status: failed
        version: '2'
      name: sh.helm.release.v1.web.v2
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:15.651578766Z
        last_deployed: 2026-12-30T11:34:20.247572012Z
        description: "Upgrade \"web\" failed: failed to create resource: server-side apply failed for object rollback-failed/Not_A_Name /v1, Kind=ConfigMap: ConfigMap \"Not_A_Name\" is invalid: metadata.name: Invalid value: \"Not_A_Name\": a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')"
        status: failed
      config: { colour: blue, extra: [new, Not_A_Name], hooks: [post-rollback] }
      manifest: |
        ---
        # Source: app/templates/all.yaml
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: web }
        data: { colour: "blue" }
        ---
        # Source: app/templates/all.yaml
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: new }
        ---
        # Source: app/templates/all.yaml
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: Not_A_Name }
      hooks:
        - name: post-rollback
          kind: Job
          path: app/templates/all.yaml
          manifest: |
            apiVersion: batch/v1
            kind: Job
            metadata: { name: post-rollback, annotations: { helm.sh/hook: post-rollback } }
            spec: { template: { spec: { restartPolicy: Never, containers: [{ name: hook, image: hook }] } } }
          events: [post-rollback]
          last_run: { phase: '' }
      version: 2
      namespace: rollback-failed
      apply_method: ssa
  - metadata:
      labels:
        belay.dev/digest: 6def74451fdde50b565134d3541ba77d1eab0e9b
        belay.dev/owner: 9037c6ef3a47ebb2fd0e9e183acb00b1c716fe2c
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '1'
        modifiedAt: '1798630466'
        name: web
        owner: helm
        status: failed
        version: '3'
      name: sh.helm.release.v1.web.v3
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:15.651578766Z
        last_deployed: 2026-12-30T11:34:25.1949364Z
        description: Rollback to 1
        status: failed
      config: { colour: red, hooks: [post-rollback] }
      manifest: |
        ---
        # Source: app/templates/all.yaml
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: web }
        data: { colour: "red" }
      hooks:
        - name: post-rollback
          kind: Job
          path: app/templates/all.yaml
          manifest: |
            apiVersion: batch/v1
            kind: Job
            metadata: { name: post-rollback, annotations: { helm.sh/hook: post-rollback } }
            spec: { template: { spec: { restartPolicy: Never, containers: [{ name: hook, image: hook }] } } }
          events: [post-rollback]
          last_run: { started_at: 2026-12-30T11:34:26.726286329Z, phase: Running }
          delete_policies: [before-hook-creation]
      version: 3
      namespace: rollback-failed
      apply_method: ssa
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations: { meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: rollback-failed }
      labels: { app.kubernetes.io/managed-by: Helm }
      name: web
    data: { colour: red }
  - apiVersion: batch/v1
    kind: Job
    metadata: { annotations: { helm.sh/hook: post-rollback }, name: post-rollback }
    spec: { template: { spec: { restartPolicy: Never, containers: [{ name: hook, image: hook }] } } }
