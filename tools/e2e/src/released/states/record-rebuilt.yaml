releases:
  - metadata:
      finalizers: [belay.dev/uninstall]
      generation: 1
      name: web
      uid: b48d9e40-23d5-48ed-a01c-7bc10386249b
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
        - lastTransitionTime: 2026-12-30T11:16:24Z
          message: Helm release record-rebuilt/web is deployed at revision 1.
          observedGeneration: 1
          reason: Deployed
          status: 'True'
          type: Ready
      observedGeneration: 1
      revision: 1
record:
  metadata: { name: record-rebuilt.web.00b68e96f6f2bd2e, uid: 72ef11a7-819f-4489-a9c5-362638f1b29b }
  spec:
    access: { user: system:serviceaccount:record-rebuilt:default }
    inventory: { everDeployed: true, objects: [], revision: 0 }
    owner:
      kind: Release
      name: web
      namespace: record-rebuilt
      uid: b48d9e40-23d5-48ed-a01c-7bc10386249b
    phase: Owned
    release: { cluster: local, name: web, namespace: record-rebuilt }
revisions:
  - metadata:
      labels:
        belay.dev/digest: 5223304b00188e1ed938bd62856a99ff387a0f03
        belay.dev/owner: a7515cd6778332ca5f2dac330fe3b340b6ea2dbc
        belay.dev/replica: deployer-d9b2c54d0952
        belay.dev/revision: '1'
        modifiedAt: '1798629384'
        name: web
        owner: helm
        status: deployed
        version: '1'
      name: sh.helm.release.v1.web.v1
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:16:23.586978298Z
        last_deployed: 2026-12-30T11:16:23.586978298Z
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
