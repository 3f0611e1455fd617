releases:
  - metadata:
      finalizers: [belay.dev/uninstall]
      generation: 1
      name: web
      uid: f24b387a-dbc4-4593-967e-19279575f808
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
      values: { colour: red }
      wait: true
    status:
      chartName: app
      chartVersion: 1.0.0
      conditions:
        - lastTransitionTime: 2026-12-30T11:16:22Z
          message: Helm release mid-settle/web is deployed at revision 1.
          observedGeneration: 1
          reason: Deployed
          status: 'True'
          type: Ready
      observedGeneration: 1
      revision: 1
record:
  metadata: { name: mid-settle.web.f0a3cbea9f381b6a, uid: 0bee51d4-108d-4266-9dfc-c767234304eb }
  spec:
    access: { user: system:serviceaccount:mid-settle:default }
    confirmedAs: 0bee51d4-108d-4266-9dfc-c767234304eb
    inventory: { everDeployed: true, objects: [], revision: 0 }
    lock: { operation: settle, replica: deployer-d9b2c54d0952, since: 2026-12-30T11:16:30.737Z }
    owner:
      kind: Release
      name: web
      namespace: mid-settle
      uid: f24b387a-dbc4-4593-967e-19279575f808
    phase: Owned
    release: { cluster: local, name: web, namespace: mid-settle }
revisions:
  - metadata:
      labels:
        belay.dev/digest: e36e942f8f564df403ad543d32bce059b61d5052
        belay.dev/owner: 9595e8635b4cba5b26c10abca4c1da1ac80877a1
        belay.dev/replica: deployer-d9b2c54d0952
        belay.dev/revision: '1'
        modifiedAt: '1798629382'
        name: web
        owner: helm
        status: deployed
        version: '1'
      name: sh.helm.release.v1.web.v1
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:16:21.924853636Z
        last_deployed: 2026-12-30T11:16:21.924853636Z
        description: Install complete
        status: deployed
      config: { colour: red }
      manifest: |+
        ---
        # Source: app/templates/all.yaml
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: web }
        data: { colour: "red" }

      version: 1
      namespace: mid-settle
      apply_method: ssa
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations: { meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: mid-settle }
      labels: { app.kubernetes.io/managed-by: Helm }
      name: web
    data: { colour: red }
