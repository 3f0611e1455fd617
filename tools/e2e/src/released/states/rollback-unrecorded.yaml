releases:
  - metadata:
      finalizers: [belay.dev/uninstall]
      generation: 2
      name: web
      uid: 3de31ca7-8860-4af8-80c5-f5e3c9256f9e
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
        - lastTransitionTime: 2026-12-30T11:34:52Z
          message: Running helm rollback for revision 3 of Helm release rollback-unrecorded/web.
          observedGeneration: 2
          reason: Progressing
          status: Unknown
          type: Ready
        - lastTransitionTime: 2026-12-30T11:34:52Z
          message: Running helm rollback for revision 3 of Helm release rollback-unrecorded/web.
          observedGeneration: 2
          reason: Progressing
          status: 'True'
          type: Reconciling
      observedGeneration: 2
      revision: 3
record:
  metadata: { name: rollback-unrecorded.web.9bd020a619f5c27f, uid: 8f1c8b7b-57cb-4109-96e6-85a0244cdc64 }
  spec:
    access: { user: system:serviceaccount:rollback-unrecorded:default }
    attempts:
      failedRevisions: 1
      failures: 1
      message: "The upgrade of Helm release rollback-unrecorded/web failed: failed to create resource: server-side apply failed for object rollback-unrecorded/Not_A_Name /v1, Kind=ConfigMap: ConfigMap \"<values.extra[1]>\" is invalid: metadata.name: Invalid value: \"<values.extra[1]>\": a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')."
      nextAt: 2026-12-30T11:34:58.942Z
      of: 79450608cf612e9eae405f8cd0cc5de9e7cc6d32
      reason: UpgradeFailed
      revision: 2
      rollback: { revision: 3, to: 1 }
    chart:
      digest: b491c5936ada3a5cf06a418709d338541b1400203ade9a415e12329fbda4d5a9
      name: app
      source: 3c121e360a71f738df37adaa12b4a18e2c21a1ae
      version: 1.0.0
    confirmedAs: 8f1c8b7b-57cb-4109-96e6-85a0244cdc64
    inventory:
      chartVersion: 1.0.0
      everDeployed: true
      objects:
        - { apiVersion: v1, kind: ConfigMap, name: web, namespace: rollback-unrecorded }
        - { apiVersion: v1, kind: ConfigMap, name: new, namespace: rollback-unrecorded }
        - { apiVersion: v1, kind: ConfigMap, name: Not_A_Name, namespace: rollback-unrecorded }
      revision: 2
    lock:
      operation: rollback
      replica: deployer-ed857bc220c1
      revision: 3
      since: 2026-12-30T11:34:54.397Z
    owner:
      kind: Release
      name: web
      namespace: rollback-unrecorded
      uid: 3de31ca7-8860-4af8-80c5-f5e3c9256f9e
    phase: Owned
    release: { cluster: local, name: web, namespace: rollback-unrecorded }
revisions:
  - metadata:
      labels:
        belay.dev/digest: e36e942f8f564df403ad543d32bce059b61d5052
        belay.dev/owner: cf03af492613bd2054251e6142ab0e9af08a6aad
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
        first_deployed: 2026-12-30T11:34:27.361221362Z
        last_deployed: 2026-12-30T11:34:27.361221362Z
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
      namespace: rollback-unrecorded
      apply_method: ssa
  - metadata:
      labels:
        belay.dev/digest: cab71c776b096a2077746f7280c90038a87a21a4
        belay.dev/owner: cf03af492613bd2054251e6142ab0e9af08a6aad
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '2'
        modifiedAt: '1798630468'
        name: web
        owner: helm
        status: failed
        version: '2'
      name: sh.helm.release.v1.web.v2
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:27.361221362Z
        last_deployed: 2026-12-30T11:34:52.779480456Z
        description: "Upgrade \"web\" failed: failed to create resource: server-side apply failed for object rollback-unrecorded/Not_A_Name /v1, Kind=ConfigMap: ConfigMap \"Not_A_Name\" is invalid: metadata.name: Invalid value: \"Not_A_Name\": a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')"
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
      namespace: rollback-unrecorded
      apply_method: ssa
  - metadata:
      labels:
        belay.dev/digest: e36e942f8f564df403ad543d32bce059b61d5052
        belay.dev/owner: cf03af492613bd2054251e6142ab0e9af08a6aad
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '1'
        modifiedAt: '1798630495'
        name: web
        owner: helm
        status: deployed
        version: '3'
      name: sh.helm.release.v1.web.v3
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:27.361221362Z
        last_deployed: 2026-12-30T11:34:55.102375889Z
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
      namespace: rollback-unrecorded
      apply_method: ssa
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations: { meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: rollback-unrecorded }
      labels: { app.kubernetes.io/managed-by: Helm }
      name: web
    data: { colour: red }
