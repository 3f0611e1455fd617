releases:
  - metadata:
      deletionTimestamp: 2026-12-30T11:34:43Z
      finalizers: [belay.dev/uninstall]
      generation: 2
      name: web
      uid: d0b4894a-34f5-4cbb-a3c7-e26682d5c4b4
    spec:
      adopt: false
      chart: { configMapRef: { key: chart.tgz, name: app-chart } }
      crds: Create
      createNamespace: false
      deletion: { policy: Uninstall, skipHooks: false }
      driftDetection: { ignore: [], mode: disabled }
      interval: 10m
      maxHistory: 5
      remediation: { retries: 3, rollback: false }
      test: { enable: false }
      timeout: 20m
      values: { colour: red, hooks: [pre-delete] }
      wait: true
    status:
      chartName: app
      chartVersion: 1.0.0
      conditions:
        - lastTransitionTime: 2026-12-30T11:34:44Z
          message: 'Uninstalling Helm release mid-uninstall/web: its pre-delete hook Job pre-delete is running. To go without it, set spec.deletion.skipHooks.'
          observedGeneration: 2
          reason: Uninstalling
          status: 'False'
          type: Ready
        - lastTransitionTime: 2026-12-30T11:34:44Z
          message: 'Uninstalling Helm release mid-uninstall/web: its pre-delete hook Job pre-delete is running. To go without it, set spec.deletion.skipHooks.'
          observedGeneration: 2
          reason: Uninstalling
          status: 'True'
          type: Reconciling
      observedGeneration: 2
      revision: 1
record:
  metadata: { name: mid-uninstall.web.b84806d54aa6cc28, uid: 939aab9a-34af-4b98-a0c2-1bdca679593a }
  spec:
    access: { user: system:serviceaccount:mid-uninstall:default }
    chart:
      digest: b491c5936ada3a5cf06a418709d338541b1400203ade9a415e12329fbda4d5a9
      name: app
      source: 3c121e360a71f738df37adaa12b4a18e2c21a1ae
      version: 1.0.0
    confirmedAs: 939aab9a-34af-4b98-a0c2-1bdca679593a
    inventory:
      everDeployed: true
      objects: [{ apiVersion: v1, kind: ConfigMap, name: web, namespace: mid-uninstall }]
      revision: 1
    lock: { operation: uninstall, replica: finalizer-dbe4a0b59dab, since: 2026-12-30T11:34:44.049Z }
    owner:
      kind: Release
      name: web
      namespace: mid-uninstall
      uid: d0b4894a-34f5-4cbb-a3c7-e26682d5c4b4
    phase: Releasing
    release: { cluster: local, name: web, namespace: mid-uninstall }
    releasedAt: 2026-12-30T11:34:43Z
    uninstall: Purging
revisions:
  - metadata:
      labels:
        belay.dev/digest: 3a68e805c7d1879737a08ed9521bef4affa1ef1a
        belay.dev/owner: 3322f1801e3b01adb4e3bf4fb032471c57332cda
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '1'
        modifiedAt: '1798630479'
        name: web
        owner: helm
        status: uninstalling
        version: '1'
      name: sh.helm.release.v1.web.v1
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:37.552506047Z
        last_deployed: 2026-12-30T11:34:37.552506047Z
        deleted: 2026-12-30T11:34:45.733363392Z
        description: Deletion in progress (or silently failed)
        status: uninstalling
      config: { colour: red, hooks: [pre-delete] }
      manifest: |
        ---
        # Source: app/templates/all.yaml
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: web }
        data: { colour: "red" }
      hooks:
        - name: pre-delete
          kind: Job
          path: app/templates/all.yaml
          manifest: |
            apiVersion: batch/v1
            kind: Job
            metadata: { name: pre-delete, annotations: { helm.sh/hook: pre-delete } }
            spec: { template: { spec: { restartPolicy: Never, containers: [{ name: hook, image: hook }] } } }
          events: [pre-delete]
          last_run: { started_at: 2026-12-30T11:34:46.026544043Z, phase: Running }
          delete_policies: [before-hook-creation]
      version: 1
      namespace: mid-uninstall
      apply_method: ssa
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations: { meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: mid-uninstall }
      labels: { app.kubernetes.io/managed-by: Helm }
      name: web
    data: { colour: red }
  - apiVersion: batch/v1
    kind: Job
    metadata: { annotations: { helm.sh/hook: pre-delete }, name: pre-delete }
    spec: { template: { spec: { restartPolicy: Never, containers: [{ name: hook, image: hook }] } } }
