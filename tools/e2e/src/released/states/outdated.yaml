releases:
  - metadata:
      finalizers: [belay.dev/uninstall]
      generation: 2
      name: web
      uid: 48416646-9918-4435-baaa-4069ad10f945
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
      values: { colour: blue }
      wait: true
    status:
      chartName: app
      chartVersion: 1.0.0
      conditions:
        - lastTransitionTime: 2026-12-30T11:34:42Z
          message: Helm release outdated/web is deployed at revision 2.
          observedGeneration: 2
          reason: Deployed
          status: 'True'
          type: Ready
      observedGeneration: 2
      revision: 2
record:
  metadata: { name: outdated.web.4a8af030ed8a14e4, uid: 610fa396-b6c1-4499-8e14-431ffce3c40a }
  spec:
    access: { user: system:serviceaccount:outdated:default }
    chart:
      digest: b491c5936ada3a5cf06a418709d338541b1400203ade9a415e12329fbda4d5a9
      name: app
      source: 3c121e360a71f738df37adaa12b4a18e2c21a1ae
      version: 1.0.0
    confirmedAs: 610fa396-b6c1-4499-8e14-431ffce3c40a
    inventory:
      everDeployed: true
      objects: [{ apiVersion: v1, kind: ConfigMap, name: web, namespace: outdated }]
      revision: 2
    owner:
      kind: Release
      name: web
      namespace: outdated
      uid: 48416646-9918-4435-baaa-4069ad10f945
    phase: Owned
    release: { cluster: local, name: web, namespace: outdated }
revisions:
  - metadata:
      labels:
        belay.dev/digest: e36e942f8f564df403ad543d32bce059b61d5052
        belay.dev/owner: b34144ddcebc0b139ce7c6b503ed673901d63586
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '1'
        modifiedAt: '1798630477'
        name: web
        owner: helm
        status: superseded
        version: '1'
      name: sh.helm.release.v1.web.v1
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:37.178727834Z
        last_deployed: 2026-12-30T11:34:37.178727834Z
        description: Install complete
        status: superseded
      config: { colour: red }
      manifest: |+
        ---
        # Source: app/templates/all.yaml
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: web }
        data: { colour: "red" }

      version: 1
      namespace: outdated
      apply_method: ssa
  - metadata:
      labels:
        belay.dev/digest: outdated
        belay.dev/owner: b34144ddcebc0b139ce7c6b503ed673901d63586
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '2'
        modifiedAt: '1798630477'
        name: web
        owner: helm
        status: deployed
        version: '2'
      name: sh.helm.release.v1.web.v2
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:37.178727834Z
        last_deployed: 2026-12-30T11:34:42.276254994Z
        description: Upgrade complete
        status: deployed
      config: { colour: blue }
      manifest: |+
        ---
        # Source: app/templates/all.yaml
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: web }
        data: { colour: "blue" }

      version: 2
      namespace: outdated
      apply_method: ssa
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations: { meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: outdated }
      labels: { app.kubernetes.io/managed-by: Helm }
      name: web
    data: { colour: blue }
