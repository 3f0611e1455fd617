releases:
  - metadata: { generation: 1, name: web, uid: 4dcb732e-6eef-4c76-b3af-60f2850fa058 }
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
      values: { colour: red, hooks: [post-install] }
      wait: true
    status:
      chartName: app
      chartVersion: 1.0.0
      conditions:
        - lastTransitionTime: 2026-12-30T11:34:49Z
          message: Running helm install for revision 1 of Helm release mid-install/web.
          observedGeneration: 1
          reason: Progressing
          status: Unknown
          type: Ready
        - lastTransitionTime: 2026-12-30T11:34:49Z
          message: Running helm install for revision 1 of Helm release mid-install/web.
          observedGeneration: 1
          reason: Progressing
          status: 'True'
          type: Reconciling
      observedGeneration: 1
      revision: 1
record:
  metadata: { name: mid-install.web.17937ff6d8515ce8, uid: 8df89d8e-d699-4dc7-80c1-274290b12bd3 }
  spec:
    access: { user: system:serviceaccount:mid-install:default }
    confirmedAs: 8df89d8e-d699-4dc7-80c1-274290b12bd3
    intent:
      crdUid: 0ef1460c-4683-4f8b-a455-bb50ae1ca781
      policy: Uninstall
      recordUid: 8df89d8e-d699-4dc7-80c1-274290b12bd3
      skipHooks: false
      timeout: 20m
    inventory:
      everDeployed: false
      objects: [{ apiVersion: v1, kind: ConfigMap, name: web, namespace: mid-install }]
      revision: 0
    lock:
      digest: bb995b93060c773b9a6904008449b3fe6ea1e008
      operation: install
      replica: deployer-ed857bc220c1
      revision: 1
      since: 2026-12-30T11:34:48.349Z
    owner:
      kind: Release
      name: web
      namespace: mid-install
      uid: 4dcb732e-6eef-4c76-b3af-60f2850fa058
    phase: Owned
    release: { cluster: local, name: web, namespace: mid-install }
revisions:
  - metadata:
      labels:
        belay.dev/digest: bb995b93060c773b9a6904008449b3fe6ea1e008
        belay.dev/owner: 4f3d53ffcad29fc1a699ccc775d0277fa3bf3448
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '1'
        modifiedAt: '1798630489'
        name: web
        owner: helm
        status: pending-install
        version: '1'
      name: sh.helm.release.v1.web.v1
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:49.061189811Z
        last_deployed: 2026-12-30T11:34:49.061189811Z
        description: Initial install underway
        status: pending-install
      config: { colour: red, hooks: [post-install] }
      manifest: |
        ---
        # Source: app/templates/all.yaml
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: web }
        data: { colour: "red" }
      hooks:
        - name: post-install
          kind: Job
          path: app/templates/all.yaml
          manifest: |
            apiVersion: batch/v1
            kind: Job
            metadata: { name: post-install, annotations: { helm.sh/hook: post-install } }
            spec: { template: { spec: { restartPolicy: Never, containers: [{ name: hook, image: hook }] } } }
          events: [post-install]
          last_run: { started_at: 2026-12-30T11:34:49.80999294Z, phase: Running }
          delete_policies: [before-hook-creation]
      version: 1
      namespace: mid-install
      apply_method: ssa
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations: { meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: mid-install }
      labels: { app.kubernetes.io/managed-by: Helm }
      name: web
    data: { colour: red }
  - apiVersion: batch/v1
    kind: Job
    metadata: { annotations: { helm.sh/hook: post-install }, name: post-install }
    spec: { template: { spec: { restartPolicy: Never, containers: [{ name: hook, image: hook }] } } }
