releases:
  - metadata:
      finalizers: [belay.dev/uninstall]
      generation: 2
      name: web
      uid: 2f82e659-128a-4c89-9ef2-da7f9eaac118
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
      values: { colour: red, role: reader }
      wait: true
    status:
      chartName: app
      chartVersion: 1.0.0
      conditions:
        - lastTransitionTime: 2026-12-30T11:34:43Z
          message: 'ServiceAccount denied/default may not get clusterroles.rbac.authorization.k8s.io in the cluster. To grant that, run: kubectl create clusterrole belay-denied-default-clusterroles.rbac.authorization.k8s.io --verb=get,list,watch,create,update,patch,delete --resource=clusterroles.rbac.authorization.k8s.io && kubectl create clusterrolebinding belay-denied-default-clusterroles.rbac.authorization.k8s.io --clusterrole=belay-denied-default-clusterroles.rbac.authorization.k8s.io --serviceaccount=denied:default'
          observedGeneration: 2
          reason: AccessDenied
          status: 'False'
          type: Ready
        - lastTransitionTime: 2026-12-30T11:34:23Z
          message: 'ServiceAccount denied/default may not get clusterroles.rbac.authorization.k8s.io in the cluster. To grant that, run: kubectl create clusterrole belay-denied-default-clusterroles.rbac.authorization.k8s.io --verb=get,list,watch,create,update,patch,delete --resource=clusterroles.rbac.authorization.k8s.io && kubectl create clusterrolebinding belay-denied-default-clusterroles.rbac.authorization.k8s.io --clusterrole=belay-denied-default-clusterroles.rbac.authorization.k8s.io --serviceaccount=denied:default'
          observedGeneration: 2
          reason: AccessDenied
          status: 'True'
          type: Reconciling
      nextAttemptAt: 2026-12-30T11:35:03Z
      observedGeneration: 2
      revision: 1
record:
  metadata: { name: denied.web.b2705af194bea125, uid: ac02ee31-2099-4d17-843d-919db955a8a0 }
  spec:
    access: { user: system:serviceaccount:denied:default }
    attempts:
      denied: { group: rbac.authorization.k8s.io, resource: clusterroles, verb: get }
      failures: 3
      message: 'ServiceAccount denied/default may not get clusterroles.rbac.authorization.k8s.io in the cluster. To grant that, run: kubectl create clusterrole belay-denied-default-clusterroles.rbac.authorization.k8s.io --verb=get,list,watch,create,update,patch,delete --resource=clusterroles.rbac.authorization.k8s.io && kubectl create clusterrolebinding belay-denied-default-clusterroles.rbac.authorization.k8s.io --clusterrole=belay-denied-default-clusterroles.rbac.authorization.k8s.io --serviceaccount=denied:default'
      nextAt: 2026-12-30T11:35:03.433Z
      of: 0851f791206bdf94f3b2d8bf4b9768fbe9f9fcd2
      reason: AccessDenied
    chart:
      digest: b491c5936ada3a5cf06a418709d338541b1400203ade9a415e12329fbda4d5a9
      name: app
      source: 3c121e360a71f738df37adaa12b4a18e2c21a1ae
      version: 1.0.0
    confirmedAs: ac02ee31-2099-4d17-843d-919db955a8a0
    inventory:
      chartVersion: 1.0.0
      everDeployed: true
      objects: [{ apiVersion: v1, kind: ConfigMap, name: web, namespace: denied }]
      revision: 1
    owner:
      kind: Release
      name: web
      namespace: denied
      uid: 2f82e659-128a-4c89-9ef2-da7f9eaac118
    phase: Owned
    release: { cluster: local, name: web, namespace: denied }
revisions:
  - metadata:
      labels:
        belay.dev/digest: e36e942f8f564df403ad543d32bce059b61d5052
        belay.dev/owner: e2df4c771f2c73790c9e4f2f607f8e93b232d979
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '1'
        modifiedAt: '1798630458'
        name: web
        owner: helm
        status: deployed
        version: '1'
      name: sh.helm.release.v1.web.v1
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:18.179424162Z
        last_deployed: 2026-12-30T11:34:18.179424162Z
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
      namespace: denied
      apply_method: ssa
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations: { meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: denied }
      labels: { app.kubernetes.io/managed-by: Helm }
      name: web
    data: { colour: red }
