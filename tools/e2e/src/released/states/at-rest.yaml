releases:
  - metadata:
      finalizers: [belay.dev/uninstall]
      generation: 2
      name: web
      uid: 19208d95-a0f2-491a-b352-2d702b3699c4
    spec:
      adopt: false
      chart: { configMapRef: { key: chart.tgz, name: app-chart } }
      crds: Create
      createNamespace: false
      deletion: { policy: Uninstall, skipHooks: false }
      driftDetection: { ignore: [], mode: disabled }
      interval: 10m
      maxHistory: 5
      postRenderers:
        - kustomize:
            patches:
              - patch: '[{"op": "add", "path": "/data/patched", "value": "yes"}]'
                target: { kind: ConfigMap, name: web }
      remediation: { retries: 3, rollback: false }
      test: { enable: true }
      timeout: 5m
      values: { colour: blue, hooks: [test] }
      valuesFrom: [{ kind: ConfigMap, name: settings, optional: true, valuesKey: values.yaml }]
      wait: true
    status:
      chartName: app
      chartVersion: 1.0.0
      conditions:
        - lastTransitionTime: 2026-12-30T11:34:14Z
          message: Helm release at-rest/web is deployed at revision 2.
          observedGeneration: 2
          reason: Deployed
          status: 'True'
          type: Ready
      observedGeneration: 2
      revision: 2
record:
  metadata: { name: at-rest.web.dd92f39ab8fafe96, uid: 8b03754c-c81b-4414-a95b-f72aef33b70b }
  spec:
    access: { user: system:serviceaccount:at-rest:default }
    chart:
      digest: b491c5936ada3a5cf06a418709d338541b1400203ade9a415e12329fbda4d5a9
      name: app
      source: 3c121e360a71f738df37adaa12b4a18e2c21a1ae
      version: 1.0.0
    confirmedAs: 8b03754c-c81b-4414-a95b-f72aef33b70b
    inventory:
      chartVersion: 1.0.0
      everDeployed: true
      objects: [{ apiVersion: v1, kind: ConfigMap, name: web, namespace: at-rest }]
      revision: 2
    owner:
      kind: Release
      name: web
      namespace: at-rest
      uid: 19208d95-a0f2-491a-b352-2d702b3699c4
    phase: Owned
    release: { cluster: local, name: web, namespace: at-rest }
    tests: [{ passed: true, revision: 1 }, { passed: true, revision: 2 }]
revisions:
  - metadata:
      labels:
        belay.dev/digest: 88cc3abc4cf31dd4cbbcf6297ee0065dad4a3da7
        belay.dev/owner: 8f2166842b00a650c82692d501bbcbbe14c74507
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '1'
        modifiedAt: '1798630441'
        name: web
        owner: helm
        status: superseded
        version: '1'
      name: sh.helm.release.v1.web.v1
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:33:59.888696182Z
        last_deployed: 2026-12-30T11:33:59.888696182Z
        description: Install complete
        status: superseded
      config: { colour: red, hooks: [test], nested: { a: [true, null], b: 1 }, size: 1.5 }
      manifest: |
        ---
        # Source: app/templates/all.yaml
        apiVersion: v1
        data:
          colour: red
          patched: "yes"
        kind: ConfigMap
        metadata:
          name: web
      hooks:
        - name: test
          kind: Job
          path: app/templates/all.yaml
          manifest: |
            apiVersion: batch/v1
            kind: Job
            metadata: {name: test, annotations: {helm.sh/hook: test}}
            spec: {template: {spec: {restartPolicy: Never, containers: [{name: hook, image: hook}]}}}
          events: [test]
          last_run:
            started_at: 2026-12-30T11:34:03.722251157Z
            completed_at: 2026-12-30T11:34:04.322784767Z
            phase: Succeeded
          delete_policies: [before-hook-creation]
      version: 1
      namespace: at-rest
      apply_method: ssa
  - metadata:
      labels:
        belay.dev/digest: ab2516d63fc65062ed7b3bc41f782bfd338fdd7c
        belay.dev/owner: 8f2166842b00a650c82692d501bbcbbe14c74507
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '2'
        modifiedAt: '1798630441'
        name: web
        owner: helm
        status: deployed
        version: '2'
      name: sh.helm.release.v1.web.v2
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:33:59.888696182Z
        last_deployed: 2026-12-30T11:34:09.869746483Z
        description: Upgrade complete
        status: deployed
      config: { colour: blue, hooks: [test], nested: { a: [true, null], b: 1 }, size: 1.5 }
      manifest: |
        ---
        # Source: app/templates/all.yaml
        apiVersion: v1
        data:
          colour: blue
          patched: "yes"
        kind: ConfigMap
        metadata:
          name: web
      hooks:
        - name: test
          kind: Job
          path: app/templates/all.yaml
          manifest: |
            apiVersion: batch/v1
            kind: Job
            metadata: {name: test, annotations: {helm.sh/hook: test}}
            spec: {template: {spec: {restartPolicy: Never, containers: [{name: hook, image: hook}]}}}
          events: [test]
          last_run:
            started_at: 2026-12-30T11:34:13.720085624Z
            completed_at: 2026-12-30T11:34:14.132932675Z
            phase: Succeeded
          delete_policies: [before-hook-creation]
      version: 2
      namespace: at-rest
      apply_method: ssa
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata: { name: settings }
    data:
      values.yaml: |
        size: 1.5
        nested: { b: 1, a: [true, null] }
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations: { meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: at-rest }
      labels: { app.kubernetes.io/managed-by: Helm }
      name: web
    data: { colour: blue, patched: yes }
  - apiVersion: batch/v1
    kind: Job
    metadata: { annotations: { helm.sh/hook: test }, name: test }
    spec: { template: { spec: { restartPolicy: Never, containers: [{ name: hook, image: hook }] } } }
