releases:
  - metadata:
      finalizers: [belay.dev/uninstall]
      generation: 1
      name: web
      uid: 68b5f615-6c90-4d02-883f-9bef77de4db5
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
      values: { colour: red, extra: [old] }
      wait: true
    status:
      chartName: app
      chartVersion: 1.0.0
      conditions:
        - lastTransitionTime: 2026-12-30T11:34:40Z
          message: Helm release record-rebuilt/web is deployed at revision 1.
          observedGeneration: 1
          reason: Deployed
          status: 'True'
          type: Ready
      observedGeneration: 1
      revision: 1
record:
  metadata: { name: record-rebuilt.web.00b68e96f6f2bd2e, uid: 638ae27d-2003-4bf6-80fd-cd8e103c65f1 }
  spec:
    access: { user: system:serviceaccount:record-rebuilt:default }
    inventory: { everDeployed: true, objects: [], revision: 0 }
    owner:
      kind: Release
      name: web
      namespace: record-rebuilt
      uid: 68b5f615-6c90-4d02-883f-9bef77de4db5
    phase: Owned
    release: { cluster: local, name: web, namespace: record-rebuilt }
revisions:
  - metadata:
      labels:
        belay.dev/digest: 5223304b00188e1ed938bd62856a99ff387a0f03
        belay.dev/owner: a7515cd6778332ca5f2dac330fe3b340b6ea2dbc
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '1'
        modifiedAt: '1798630478'
        name: web
        owner: helm
        status: deployed
        version: '1'
      name: sh.helm.release.v1.web.v1
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:36.965372849Z
        last_deployed: 2026-12-30T11:34:36.965372849Z
        description: Install complete
        status: deployed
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
      namespace: record-rebuilt
      apply_method: ssa
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations: { meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: record-rebuilt }
      labels: { app.kubernetes.io/managed-by: Helm }
      name: old
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations: { meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: record-rebuilt }
      labels: { app.kubernetes.io/managed-by: Helm }
      name: web
    data: { colour: red }
