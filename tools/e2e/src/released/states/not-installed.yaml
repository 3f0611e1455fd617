releases:
  - metadata: { generation: 1, name: web, uid: 0cac04b4-bc37-4add-84e9-e70ebd9133d8 }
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
      suspend: true
      test: { enable: false }
      timeout: 5m
      values: { colour: red }
      wait: true
    status:
      chartName: app
      conditions:
        - lastTransitionTime: 2026-12-30T11:34:02Z
          message: The Release differs from what is deployed, and is suspended. Unset spec.suspend to deploy it.
          observedGeneration: 1
          reason: Suspended
          status: 'False'
          type: Ready
      observedGeneration: 1
record:
  metadata: { name: not-installed.web.17bc7f6b2d3edcc3, uid: 731fcfa7-0305-47f1-81af-cad4d4f4df4e }
  spec:
    access: { user: system:serviceaccount:not-installed:default }
    owner:
      kind: Release
      name: web
      namespace: not-installed
      uid: 0cac04b4-bc37-4add-84e9-e70ebd9133d8
    phase: Owned
    release: { cluster: local, name: web, namespace: not-installed }
revisions: []
objects: []
