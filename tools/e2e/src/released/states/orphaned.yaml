releases: []
record:
  metadata: { name: orphaned.web.a562ed488c953b5f, uid: 0c2bcf76-9dbd-4f44-955e-76579553aab3 }
  spec:
    access: { user: system:serviceaccount:orphaned:default }
    chart:
      digest: b491c5936ada3a5cf06a418709d338541b1400203ade9a415e12329fbda4d5a9
      name: app
      source: 3c121e360a71f738df37adaa12b4a18e2c21a1ae
      version: 1.0.0
    confirmedAs: 0c2bcf76-9dbd-4f44-955e-76579553aab3
    inventory:
      everDeployed: true
      objects:
        - { apiVersion: v1, kind: ConfigMap, name: web, namespace: orphaned }
        - { apiVersion: v1, kind: ConfigMap, name: old, namespace: orphaned }
      revision: 1
    leftovers:
      - { apiVersion: v1, kind: ConfigMap, name: web, namespace: orphaned }
      - { apiVersion: v1, kind: ConfigMap, name: old, namespace: orphaned }
    orphaned: { at: 2026-12-30T11:34:02Z, because: its deletion policy is Orphan }
    owner:
      kind: Release
      name: web
      namespace: orphaned
      uid: e19f9b04-0f61-470e-b176-a291519bbeee
    phase: Orphaned
    release: { cluster: local, name: web, namespace: orphaned }
    releasedAt: 2026-12-30T11:34:01Z
revisions:
  - metadata:
      labels:
        belay.dev/digest: 5223304b00188e1ed938bd62856a99ff387a0f03
        belay.dev/owner: d19803ff1475c0725ba03e74fb9ae2cc9a4f4f25
        belay.dev/replica: deployer-ed857bc220c1
        belay.dev/revision: '1'
        modifiedAt: '1798630440'
        name: web
        owner: helm
        status: deployed
        version: '1'
      name: sh.helm.release.v1.web.v1
    payload:
      name: web
      info:
        first_deployed: 2026-12-30T11:33:59.481219923Z
        last_deployed: 2026-12-30T11:33:59.481219923Z
        description: Install complete
        status: deployed
      config: { colour: red, extra: [old] }
      manifest: |+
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

      version: 1
      namespace: orphaned
      apply_method: ssa
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations: { meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: orphaned }
      labels: { app.kubernetes.io/managed-by: Helm }
      name: old
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations: { meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: orphaned }
      labels: { app.kubernetes.io/managed-by: Helm }
      name: web
    data: { colour: red }
