releases:
  - metadata:
      finalizers: [belay.dev/uninstall]
      generation: 1
      name: web
      uid: 9aabf8c4-e5dd-489f-80c6-bc2c7755198f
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
        - lastTransitionTime: 2026-12-30T11:34:00Z
          message: Helm release waiting/web is deployed at revision 1.
          observedGeneration: 1
          reason: Deployed
          status: 'True'
          type: Ready
      observedGeneration: 1
      revision: 1
  - metadata: { generation: 1, name: second, uid: 73ff2cd0-f583-4d9a-90cf-66f115471577 }
    spec:
      adopt: false
      chart: { configMapRef: { key: chart.tgz, name: app-chart } }
      crds: Create
      createNamespace: false
      deletion: { policy: Uninstall, skipHooks: false }
      driftDetection: { ignore: [], mode: disabled }
      interval: 10m
      maxHistory: 5
      releaseName: web
      remediation: { retries: 3, rollback: false }
      test: { enable: false }
      timeout: 5m
      values: { colour: red }
      wait: true
    status:
      chartName: app
      conditions:
        - lastTransitionTime: 2026-12-30T11:34:01Z
          message: Helm release waiting/web is owned by Release waiting/web. This Release is next in line and takes over when that one is deleted. To run beside it instead, create it with another releaseName.
          observedGeneration: 1
          reason: OwnershipConflict
          status: 'False'
          type: Ready
        - lastTransitionTime: 2026-12-30T11:34:01Z
          message: Helm release waiting/web is owned by Release waiting/web. This Release is next in line and takes over when that one is deleted. To run beside it instead, create it with another releaseName.
          observedGeneration: 1
          reason: OwnershipConflict
          status: 'True'
          type: Stalled
      observedGeneration: 1
record:
  metadata: { name: waiting.web.d0dfa9e6585f6489, uid: 4838c255-a4a9-4bda-befc-79efb482ba1e }
  spec:
    access: { user: system:serviceaccount:waiting:default }
    chart:
      digest: b491c5936ada3a5cf06a418709d338541b1400203ade9a415e12329fbda4d5a9
      name: app
      source: 3c121e360a71f738df37adaa12b4a18e2c21a1ae
      version: 1.0.0
    confirmedAs: 4838c255-a4a9-4bda-befc-79efb482ba1e
    inventory:
      chartVersion: 1.0.0
      everDeployed: true
      objects: [{ apiVersion: v1, kind: ConfigMap, name: web, namespace: waiting }]
      revision: 1
    owner:
      kind: Release
      name: web
      namespace: waiting
      uid: 9aabf8c4-e5dd-489f-80c6-bc2c7755198f
    phase: Owned
    release: { cluster: local, name: web, namespace: waiting }
revisions:
  - metadata:
      labels:
        belay.dev/digest: e36e942f8f564df403ad543d32bce059b61d5052
        belay.dev/owner: 9c91b6d653fd5373b39532036aa82aae22e315ff
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '1'
        modifiedAt: '1798630439'
        name: web
        owner: helm
        status: deployed
        version: '1'
      name: sh.helm.release.v1.web.v1
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:33:59.193617773Z
        last_deployed: 2026-12-30T11:33:59.193617773Z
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
      namespace: waiting
      apply_method: ssa
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations: { meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: waiting }
      labels: { app.kubernetes.io/managed-by: Helm }
      name: web
    data: { colour: red }
