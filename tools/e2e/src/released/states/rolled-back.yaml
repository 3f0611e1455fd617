releases:
  - metadata:
      finalizers: [belay.dev/uninstall]
      generation: 2
      name: web
      uid: 2e3b753f-c9db-4d7c-9d5b-884c9f9dc62a
    spec:
      adopt: false
      chart: { configMapRef: { key: chart.tgz, name: app-chart } }
      crds: Create
      createNamespace: false
      deletion: { policy: Uninstall, skipHooks: false }
      driftDetection: { ignore: [], mode: disabled }
      interval: 10m
      maxHistory: 5
      remediation: { retries: 0, rollback: true }
      test: { enable: false }
      timeout: 20m
      values: { colour: blue, extra: [new, Not_A_Name] }
      wait: true
    status:
      chartName: app
      chartVersion: 1.0.0
      conditions:
        - lastTransitionTime: 2026-12-30T11:34:24Z
          message: "The upgrade of Helm release rolled-back/web failed: failed to create resource: server-side apply failed for object rolled-back/Not_A_Name /v1, Kind=ConfigMap: ConfigMap \"<values.extra[1]>\" is invalid: metadata.name: Invalid value: \"<values.extra[1]>\": a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*'). It was rolled back to revision 1. The retries are spent (failed revisions: 1). Belay tries again only on new values, a new chart or a new belay.dev/retry annotation."
          observedGeneration: 2
          reason: UpgradeFailed
          status: 'False'
          type: Ready
        - lastTransitionTime: 2026-12-30T11:34:24Z
          message: "The upgrade of Helm release rolled-back/web failed: failed to create resource: server-side apply failed for object rolled-back/Not_A_Name /v1, Kind=ConfigMap: ConfigMap \"<values.extra[1]>\" is invalid: metadata.name: Invalid value: \"<values.extra[1]>\": a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*'). It was rolled back to revision 1. The retries are spent (failed revisions: 1). Belay tries again only on new values, a new chart or a new belay.dev/retry annotation."
          observedGeneration: 2
          reason: UpgradeFailed
          status: 'True'
          type: Stalled
      observedGeneration: 2
      revision: 3
record:
  metadata: { name: rolled-back.web.e1475c201ec75e3b, uid: 99e2ae74-bab9-4445-afbd-95b7b27e3190 }
  spec:
    access: { user: system:serviceaccount:rolled-back:default }
    attempts:
      failedRevisions: 1
      failures: 1
      message: "The upgrade of Helm release rolled-back/web failed: failed to create resource: server-side apply failed for object rolled-back/Not_A_Name /v1, Kind=ConfigMap: ConfigMap \"<values.extra[1]>\" is invalid: metadata.name: Invalid value: \"<values.extra[1]>\": a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')."
      nextAt: 2026-12-30T11:34:23.894Z
      of: 79450608cf612e9eae405f8cd0cc5de9e7cc6d32
      reason: UpgradeFailed
      revision: 2
      rollback: { chartVersion: 1.0.0, outcome: It was rolled back to revision 1., revision: 3, to: 1 }
    chart:
      digest: b491c5936ada3a5cf06a418709d338541b1400203ade9a415e12329fbda4d5a9
      name: app
      source: 3c121e360a71f738df37adaa12b4a18e2c21a1ae
      version: 1.0.0
    confirmedAs: 99e2ae74-bab9-4445-afbd-95b7b27e3190
    inventory:
      chartVersion: 1.0.0
      everDeployed: true
      objects: [{ apiVersion: v1, kind: ConfigMap, name: web, namespace: rolled-back }]
      revision: 3
    lastRun: { operation: rollback, revision: 3, until: 2026-12-30T11:34:24.202Z }
    owner:
      kind: Release
      name: web
      namespace: rolled-back
      uid: 2e3b753f-c9db-4d7c-9d5b-884c9f9dc62a
    phase: Owned
    release: { cluster: local, name: web, namespace: rolled-back }
revisions:
  - metadata:
      labels:
        belay.dev/digest: e36e942f8f564df403ad543d32bce059b61d5052
        belay.dev/owner: 3ca3a2b6d1dbc35ddef6e739293db901f02c80bd
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '1'
        modifiedAt: '1798630453'
        name: web
        owner: helm
        status: superseded
        version: '1'
      name: sh.helm.release.v1.web.v1
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:12.423137665Z
        last_deployed: 2026-12-30T11:34:12.423137665Z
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
      namespace: rolled-back
      apply_method: ssa
  - metadata:
      labels:
        belay.dev/digest: cab71c776b096a2077746f7280c90038a87a21a4
        belay.dev/owner: 3ca3a2b6d1dbc35ddef6e739293db901f02c80bd
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '2'
        modifiedAt: '1798630453'
        name: web
        owner: helm
        status: failed
        version: '2'
      name: sh.helm.release.v1.web.v2
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:12.423137665Z
        last_deployed: 2026-12-30T11:34:16.875220652Z
        description: "Upgrade \"web\" failed: failed to create resource: server-side apply failed for object rolled-back/Not_A_Name /v1, Kind=ConfigMap: ConfigMap \"Not_A_Name\" is invalid: metadata.name: Invalid value: \"Not_A_Name\": a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')"
        status: failed
      config: { colour: blue, extra: [new, Not_A_Name] }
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
        ---
        # Source: app/templates/all.yaml
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: Not_A_Name }

      version: 2
      namespace: rolled-back
      apply_method: ssa
  - metadata:
      labels:
        belay.dev/digest: e36e942f8f564df403ad543d32bce059b61d5052
        belay.dev/owner: 3ca3a2b6d1dbc35ddef6e739293db901f02c80bd
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '3'
        modifiedAt: '1798630463'
        name: web
        owner: helm
        status: deployed
        version: '3'
      name: sh.helm.release.v1.web.v3
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:12.423137665Z
        last_deployed: 2026-12-30T11:34:22.131077201Z
        description: Rollback to 1
        status: deployed
      config: { colour: red }
      manifest: |+
        ---
        # Source: app/templates/all.yaml
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: web }
        data: { colour: "red" }

      version: 3
      namespace: rolled-back
      apply_method: ssa
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations: { meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: rolled-back }
      labels: { app.kubernetes.io/managed-by: Helm }
      name: web
    data: { colour: red }
