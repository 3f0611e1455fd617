releases:
  - metadata: { generation: 1, name: web, uid: ab017527-7e3d-4876-a237-77537494c9fe }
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
        - lastTransitionTime: 2026-12-30T11:16:28Z
          message: Running helm install for revision 1 of Helm release mid-install/web.
          observedGeneration: 1
          reason: Progressing
          status: Unknown
          type: Ready
        - lastTransitionTime: 2026-12-30T11:16:28Z
          message: Running helm install for revision 1 of Helm release mid-install/web.
          observedGeneration: 1
          reason: Progressing
          status: 'True'
          type: Reconciling
      observedGeneration: 1
      revision: 1
record:
  metadata: { name: mid-install.web.17937ff6d8515ce8, uid: 50cb1ea0-f4f4-4ade-a246-a82a41b96f04 }
  spec:
    access: { user: system:serviceaccount:mid-install:default }
    confirmedAs: 50cb1ea0-f4f4-4ade-a246-a82a41b96f04
    intent:
      crdUid: c58b5a7b-4eb2-4b09-ae6b-dc96d0918c4c
      policy: Uninstall
      recordUid: 50cb1ea0-f4f4-4ade-a246-a82a41b96f04
      skipHooks: false
      timeout: 20m
    inventory:
      everDeployed: false
      objects: [{ apiVersion: v1, kind: ConfigMap, name: web, namespace: mid-install }]
      revision: 0
    lock:
      digest: bb995b93060c773b9a6904008449b3fe6ea1e008
      operation: install
      replica: deployer-d9b2c54d0952
      revision: 1
      since: 2026-12-30T11:16:27.978Z
    owner:
      kind: Release
      name: web
      namespace: mid-install
      uid: ab017527-7e3d-4876-a237-77537494c9fe
    phase: Owned
    release: { cluster: local, name: web, namespace: mid-install }
revisions:
  - metadata:
      labels:
        belay.dev/digest: bb995b93060c773b9a6904008449b3fe6ea1e008
        belay.dev/owner: 4f3d53ffcad29fc1a699ccc775d0277fa3bf3448
        belay.dev/replica: deployer-d9b2c54d0952
        belay.dev/revision: '1'
        modifiedAt: '1798629388'
        name: web
        owner: helm
        status: pending-install
        version: '1'
      name: sh.helm.release.v1.web.v1
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:16:28.181597382Z
        last_deployed: 2026-12-30T11:16:28.181597382Z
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
          last_run: { started_at: 2026-12-30T11:16:28.477431039Z, phase: Running }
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
