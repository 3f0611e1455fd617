releases:
  - metadata:
      finalizers: [belay.dev/uninstall]
      generation: 1
      name: web
      uid: aaa61d09-6839-4972-ab71-a1ca0f2a3da0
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
        - lastTransitionTime: 2026-12-30T11:34:34Z
          message: Helm release mid-settle/web is deployed at revision 1.
          observedGeneration: 1
          reason: Deployed
          status: 'True'
          type: Ready
      observedGeneration: 1
      revision: 1
record:
  metadata: { name: mid-settle.web.f0a3cbea9f381b6a, uid: dbc80986-2e89-4322-8052-0d39b55a58ba }
  spec:
    access: { user: system:serviceaccount:mid-settle:default }
    confirmedAs: dbc80986-2e89-4322-8052-0d39b55a58ba
    inventory: { everDeployed: true, objects: [], revision: 0 }
    lock: { operation: settle, replica: deployer-ed857bc220c1, since: 2026-12-30T11:34:52.085Z }
    owner:
      kind: Release
      name: web
      namespace: mid-settle
      uid: aaa61d09-6839-4972-ab71-a1ca0f2a3da0
    phase: Owned
    release: { cluster: local, name: web, namespace: mid-settle }
revisions:
  - metadata:
      labels:
        belay.dev/digest: e36e942f8f564df403ad543d32bce059b61d5052
        belay.dev/owner: 9595e8635b4cba5b26c10abca4c1da1ac80877a1
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '1'
        modifiedAt: '1798630473'
        name: web
        owner: helm
        status: deployed
        version: '1'
      name: sh.helm.release.v1.web.v1
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:33.052231826Z
        last_deployed: 2026-12-30T11:34:33.052231826Z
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
