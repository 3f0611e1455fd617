releases:
  - metadata:
      finalizers: [belay.dev/uninstall]
      generation: 1
      name: web
      uid: 91e0619d-41da-43fa-b25d-19a7b5403e2d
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
        - lastTransitionTime: 2026-12-30T11:16:13Z
          message: Helm release waiting/web is deployed at revision 1.
          observedGeneration: 1
          reason: Deployed
          status: 'True'
          type: Ready
      observedGeneration: 1
      revision: 1
  - metadata: { generation: 1, name: second, uid: 5deec326-d3c7-40e2-9097-1776f0a50bd3 }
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
        - lastTransitionTime: 2026-12-30T11:16:14Z
          message: Helm release waiting/web is owned by Release waiting/web. This Release is next in line and takes over when that one is deleted. To run beside it instead, create it with another releaseName.
          observedGeneration: 1
          reason: OwnershipConflict
          status: 'False'
          type: Ready
        - lastTransitionTime: 2026-12-30T11:16:14Z
          message: Helm release waiting/web is owned by Release waiting/web. This Release is next in line and takes over when that one is deleted. To run beside it instead, create it with another releaseName.
          observedGeneration: 1
          reason: OwnershipConflict
          status: 'True'
          type: Stalled
      observedGeneration: 1
record:
  metadata: { name: waiting.web.d0dfa9e6585f6489, uid: 019c277d-db5e-4d18-87d9-336cc6e13c08 }
  spec:
    access: { user: system:serviceaccount:waiting:default }
    chart:
      digest: b491c5936ada3a5cf06a418709d338541b1400203ade9a415e12329fbda4d5a9
      name: app
      source: 3c121e360a71f738df37adaa12b4a18e2c21a1ae
      version: 1.0.0
    confirmedAs: 019c277d-db5e-4d18-87d9-336cc6e13c08
    inventory:
      chartVersion: 1.0.0
      everDeployed: true
      objects: [{ apiVersion: v1, kind: ConfigMap, name: web, namespace: waiting }]
      revision: 1
    owner:
      kind: Release
      name: web
      namespace: waiting
      uid: 91e0619d-41da-43fa-b25d-19a7b5403e2d
    phase: Owned
    release: { cluster: local, name: web, namespace: waiting }
revisions:
  - metadata:
      labels:
        belay.dev/digest: e36e942f8f564df403ad543d32bce059b61d5052
        belay.dev/owner: 9c91b6d653fd5373b39532036aa82aae22e315ff
        belay.dev/replica: deployer-d9b2c54d0952
        belay.dev/revision: '1'
        modifiedAt: '1798629373'
        name: web
        owner: helm
        status: deployed
        version: '1'
      name: sh.helm.release.v1.web.v1
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:16:12.994672297Z
        last_deployed: 2026-12-30T11:16:12.994672297Z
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
