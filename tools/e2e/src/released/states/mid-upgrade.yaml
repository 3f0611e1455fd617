releases:
  - metadata:
      finalizers: [belay.dev/uninstall]
      generation: 2
      name: web
      uid: ada4e054-4206-4fb9-badb-dec2d729e959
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
      timeout: 20m
      values: { colour: blue, extra: [new], hooks: [post-upgrade] }
      wait: true
    status:
      chartName: app
      chartVersion: 1.0.0
      conditions:
        - lastTransitionTime: 2026-12-30T11:34:44Z
          message: Running helm upgrade for revision 2 of Helm release mid-upgrade/web.
          observedGeneration: 2
          reason: Progressing
          status: Unknown
          type: Ready
        - lastTransitionTime: 2026-12-30T11:34:44Z
          message: Running helm upgrade for revision 2 of Helm release mid-upgrade/web.
          observedGeneration: 2
          reason: Progressing
          status: 'True'
          type: Reconciling
      observedGeneration: 2
      revision: 2
record:
  metadata: { name: mid-upgrade.web.1d31d8ac67bb5c48, uid: 41666c04-e647-4a25-89a0-3de20ec0ccfb }
  spec:
    access: { user: system:serviceaccount:mid-upgrade:default }
    chart:
      digest: b491c5936ada3a5cf06a418709d338541b1400203ade9a415e12329fbda4d5a9
      name: app
      source: 3c121e360a71f738df37adaa12b4a18e2c21a1ae
      version: 1.0.0
    confirmedAs: 41666c04-e647-4a25-89a0-3de20ec0ccfb
    inventory:
      everDeployed: true
      objects:
        - { apiVersion: v1, kind: ConfigMap, name: web, namespace: mid-upgrade }
        - { apiVersion: v1, kind: ConfigMap, name: old, namespace: mid-upgrade }
        - { apiVersion: v1, kind: ConfigMap, name: new, namespace: mid-upgrade }
      revision: 1
    lock:
      digest: b4f376dd18f2971c90e13dc4b076f01efef58e68
      operation: upgrade
      replica: deployer-ed857bc220c1
      revision: 2
      since: 2026-12-30T11:34:43.654Z
    owner:
      kind: Release
      name: web
      namespace: mid-upgrade
      uid: ada4e054-4206-4fb9-badb-dec2d729e959
    phase: Owned
    release: { cluster: local, name: web, namespace: mid-upgrade }
revisions:
  - metadata:
      labels:
        belay.dev/digest: 2ec2d2c56ef63b6a3a129b0920efdb3f427c4419
        belay.dev/owner: 725bfd5a98f350d41fbe932121341ef820d2c40e
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '1'
        modifiedAt: '1798630479'
        name: web
        owner: helm
        status: deployed
        version: '1'
      name: sh.helm.release.v1.web.v1
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:37.418784419Z
        last_deployed: 2026-12-30T11:34:37.418784419Z
        description: Install complete
        status: deployed
      config: { colour: red, extra: [old], hooks: [post-upgrade] }
      manifest: |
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
      hooks:
        - name: post-upgrade
          kind: Job
          path: app/templates/all.yaml
          manifest: |
            apiVersion: batch/v1
            kind: Job
            metadata: { name: post-upgrade, annotations: { helm.sh/hook: post-upgrade } }
            spec: { template: { spec: { restartPolicy: Never, containers: [{ name: hook, image: hook }] } } }
          events: [post-upgrade]
          last_run: { phase: '' }
      version: 1
      namespace: mid-upgrade
      apply_method: ssa
  - metadata:
      labels:
        belay.dev/digest: b4f376dd18f2971c90e13dc4b076f01efef58e68
        belay.dev/owner: 725bfd5a98f350d41fbe932121341ef820d2c40e
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '2'
        modifiedAt: '1798630479'
        name: web
        owner: helm
        status: pending-upgrade
        version: '2'
      name: sh.helm.release.v1.web.v2
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:34:37.418784419Z
        last_deployed: 2026-12-30T11:34:44.82181059Z
        description: Preparing upgrade
        status: pending-upgrade
      config: { colour: blue, extra: [new], hooks: [post-upgrade] }
      manifest: |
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
      hooks:
        - name: post-upgrade
          kind: Job
          path: app/templates/all.yaml
          manifest: |
            apiVersion: batch/v1
            kind: Job
            metadata: { name: post-upgrade, annotations: { helm.sh/hook: post-upgrade } }
            spec: { template: { spec: { restartPolicy: Never, containers: [{ name: hook, image: hook }] } } }
          events: [post-upgrade]
          last_run: { started_at: 2026-12-30T11:34:46.030435016Z, phase: Running }
          delete_policies: [before-hook-creation]
      version: 2
      namespace: mid-upgrade
      apply_method: ssa
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations: { meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: mid-upgrade }
      labels: { app.kubernetes.io/managed-by: Helm }
      name: new
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations: { meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: mid-upgrade }
      labels: { app.kubernetes.io/managed-by: Helm }
      name: web
    data: { colour: blue }
  - apiVersion: batch/v1
    kind: Job
    metadata: { annotations: { helm.sh/hook: post-upgrade }, name: post-upgrade }
    spec: { template: { spec: { restartPolicy: Never, containers: [{ name: hook, image: hook }] } } }
