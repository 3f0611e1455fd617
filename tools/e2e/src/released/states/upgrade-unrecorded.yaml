releases:
  - metadata:
      finalizers: [belay.dev/uninstall]
      generation: 2
      name: web
      uid: 1b93974c-83af-4160-a44f-0f9c53f704f2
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
      timeout: 5m
      values: { colour: blue, extra: [new] }
      wait: true
    status:
      chartName: app
      chartVersion: 1.0.0
      conditions:
        - lastTransitionTime: 2026-12-30T11:34:52Z
          message: Running helm upgrade for revision 2 of Helm release upgrade-unrecorded/web.
          observedGeneration: 2
          reason: Progressing
          status: Unknown
          type: Ready
        - lastTransitionTime: 2026-12-30T11:34:52Z
          message: Running helm upgrade for revision 2 of Helm release upgrade-unrecorded/web.
          observedGeneration: 2
          reason: Progressing
          status: 'True'
          type: Reconciling
      observedGeneration: 2
      revision: 2
record:
  metadata: { name: upgrade-unrecorded.web.a022725366cdd066, uid: 9bd9b6ef-11a1-41ff-bafa-6844ef6bbd91 }
  spec:
    access: { user: system:serviceaccount:upgrade-unrecorded:default }
    chart:
      digest: b491c5936ada3a5cf06a418709d338541b1400203ade9a415e12329fbda4d5a9
      name: app
      source: 3c121e360a71f738df37adaa12b4a18e2c21a1ae
      version: 1.0.0
    confirmedAs: 9bd9b6ef-11a1-41ff-bafa-6844ef6bbd91
    inventory:
      everDeployed: true
      objects:
        - { apiVersion: v1, kind: ConfigMap, name: web, namespace: upgrade-unrecorded }
        - { apiVersion: v1, kind: ConfigMap, name: old, namespace: upgrade-unrecorded }
        - { apiVersion: v1, kind: ConfigMap, name: new, namespace: upgrade-unrecorded }
      revision: 1
    lock:
      digest: 01c93a2944e98f53e021292993f466d9670bf101
      operation: upgrade
      replica: deployer-ed857bc220c1
      revision: 2
      since: 2026-12-30T11:34:51.302Z
    owner:
      kind: Release
      name: web
      namespace: upgrade-unrecorded
      uid: 1b93974c-83af-4160-a44f-0f9c53f704f2
    phase: Owned
    release: { cluster: local, name: web, namespace: upgrade-unrecorded }
revisions:
  - metadata:
      labels:
        belay.dev/digest: 5223304b00188e1ed938bd62856a99ff387a0f03
        belay.dev/owner: e9ed0efd89724e3aee7422173624baf5f6bcf334
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '1'
        modifiedAt: '1798630468'
        name: web
        owner: helm
        status: superseded
        version: '1'
      name: sh.helm.release.v1.web.v1
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:27.334627013Z
        last_deployed: 2026-12-30T11:34:27.334627013Z
        description: Install complete
        status: superseded
      config: { colour: red, extra: [old] }
      manifest: |+
        ---
        # Source: app/templates/all.yaml
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: web }
        data: { colour: "red" }
        ---
        # Source: app/templates/all.yaml
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: old }

      version: 1
      namespace: upgrade-unrecorded
      apply_method: ssa
  - metadata:
      labels:
        belay.dev/digest: 01c93a2944e98f53e021292993f466d9670bf101
        belay.dev/owner: e9ed0efd89724e3aee7422173624baf5f6bcf334
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '2'
        modifiedAt: '1798630468'
        name: web
        owner: helm
        status: deployed
        version: '2'
      name: sh.helm.release.v1.web.v2
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:27.334627013Z
        last_deployed: 2026-12-30T11:34:52.812316758Z
        description: Upgrade complete
        status: deployed
      config: { colour: blue, extra: [new] }
      manifest: |+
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

      version: 2
      namespace: upgrade-unrecorded
      apply_method: ssa
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations: { meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: upgrade-unrecorded }
      labels: { app.kubernetes.io/managed-by: Helm }
      name: new
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations: { meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: upgrade-unrecorded }
      labels: { app.kubernetes.io/managed-by: Helm }
      name: web
    data: { colour: blue }
