releases:
  - metadata:
      finalizers: [belay.dev/uninstall]
      generation: 2
      name: web
      uid: 13841519-4104-4a8b-9410-b1f1ce53bc51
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
        - lastTransitionTime: 2026-12-30T11:34:44Z
          message: Running helm rollback for revision 3 of Helm release mid-rollback/web.
          observedGeneration: 2
          reason: Progressing
          status: Unknown
          type: Ready
        - lastTransitionTime: 2026-12-30T11:34:44Z
          message: Running helm rollback for revision 3 of Helm release mid-rollback/web.
          observedGeneration: 2
          reason: Progressing
          status: 'True'
          type: Reconciling
      observedGeneration: 2
      revision: 3
record:
  metadata: { name: mid-rollback.web.f54f23b1ff172ec9, uid: c30216e1-e965-4732-a66e-1b5de221d3ff }
  spec:
    access: { user: system:serviceaccount:mid-rollback:default }
    attempts:
      failedRevisions: 1
      failures: 1
      message: "The upgrade of Helm release mid-rollback/web failed: failed to create resource: server-side apply failed for object mid-rollback/Not_A_Name /v1, Kind=ConfigMap: ConfigMap \"<values.extra[1]>\" is invalid: metadata.name: Invalid value: \"<values.extra[1]>\": a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')."
      nextAt: 2026-12-30T11:34:50.990Z
      of: c78a12e9394194ea2ba8bcbf5c7a7018a1279f2d
      reason: UpgradeFailed
      revision: 2
      rollback: { revision: 3, to: 1 }
    chart:
      digest: b491c5936ada3a5cf06a418709d338541b1400203ade9a415e12329fbda4d5a9
      name: app
      source: 3c121e360a71f738df37adaa12b4a18e2c21a1ae
      version: 1.0.0
    confirmedAs: c30216e1-e965-4732-a66e-1b5de221d3ff
    inventory:
      chartVersion: 1.0.0
      everDeployed: true
      objects:
        - { apiVersion: v1, kind: ConfigMap, name: web, namespace: mid-rollback }
        - { apiVersion: v1, kind: ConfigMap, name: new, namespace: mid-rollback }
        - { apiVersion: v1, kind: ConfigMap, name: Not_A_Name, namespace: mid-rollback }
      revision: 2
    lock:
      operation: rollback
      replica: deployer-ed857bc220c1
      revision: 3
      since: 2026-12-30T11:34:46.294Z
    owner:
      kind: Release
      name: web
      namespace: mid-rollback
      uid: 13841519-4104-4a8b-9410-b1f1ce53bc51
    phase: Owned
    release: { cluster: local, name: web, namespace: mid-rollback }
revisions:
  - metadata:
      labels:
        belay.dev/digest: 6def74451fdde50b565134d3541ba77d1eab0e9b
        belay.dev/owner: 91769d1eefcb77cdc348757379a2d9d6463dae05
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '1'
        modifiedAt: '1798630479'
        name: web
        owner: helm
        status: deployed
        version: '1'
      name: sh.helm.release.v1.web.v1
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:37.42379655Z
        last_deployed: 2026-12-30T11:34:37.42379655Z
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
      namespace: mid-rollback
      apply_method: ssa
  - metadata:
      labels:
        belay.dev/digest: 0f3dab125dab380f3fa823a649a78e1158296dba
        belay.dev/owner: 91769d1eefcb77cdc348757379a2d9d6463dae05
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '2'
        modifiedAt: '1798630479'
        name: web
        owner: helm
        status: failed
        version: '2'
      name: sh.helm.release.v1.web.v2
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:37.42379655Z
        last_deployed: 2026-12-30T11:34:44.658015611Z
        description: "Upgrade \"web\" failed: failed to create resource: server-side apply failed for object mid-rollback/Not_A_Name /v1, Kind=ConfigMap: ConfigMap \"Not_A_Name\" is invalid: metadata.name: Invalid value: \"Not_A_Name\": a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')"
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
      namespace: mid-rollback
      apply_method: ssa
  - metadata:
      labels:
        belay.dev/digest: 6def74451fdde50b565134d3541ba77d1eab0e9b
        belay.dev/owner: 91769d1eefcb77cdc348757379a2d9d6463dae05
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '1'
        modifiedAt: '1798630487'
        name: web
        owner: helm
        status: pending-rollback
        version: '3'
      name: sh.helm.release.v1.web.v3
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:37.42379655Z
        last_deployed: 2026-12-30T11:34:46.987023335Z
        description: Rollback to 1
        status: pending-rollback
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
          last_run: { started_at: 2026-12-30T11:34:47.67244079Z, phase: Running }
          delete_policies: [before-hook-creation]
      version: 3
      namespace: mid-rollback
      apply_method: ssa
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations: { meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: mid-rollback }
      labels: { app.kubernetes.io/managed-by: Helm }
      name: web
    data: { colour: red }
  - apiVersion: batch/v1
    kind: Job
    metadata: { annotations: { helm.sh/hook: post-rollback }, name: post-rollback }
    spec: { template: { spec: { restartPolicy: Never, containers: [{ name: hook, image: hook }] } } }
