releases: []
record:
  metadata:
    name: orphaned-without-storage.web.4b317edaddc7abbc
    uid: b2b1ede8-aaa8-4a81-b1f7-3a90e80f67e8
  spec:
    access: { user: system:serviceaccount:orphaned-without-storage:default }
    chart:
      digest: b491c5936ada3a5cf06a418709d338541b1400203ade9a415e12329fbda4d5a9
      name: app
      source: 3c121e360a71f738df37adaa12b4a18e2c21a1ae
      version: 1.0.0
    confirmedAs: b2b1ede8-aaa8-4a81-b1f7-3a90e80f67e8
    leftovers:
      - { apiVersion: v1, kind: ConfigMap, name: web, namespace: orphaned-without-storage }
      - { apiVersion: v1, kind: ConfigMap, name: old, namespace: orphaned-without-storage }
    orphaned: { at: 2026-12-30T11:34:10Z, because: its deletion policy is Orphan }
    owner:
      kind: Release
      name: web
      namespace: orphaned-without-storage
      uid: 6e8885ca-2044-4bb2-b8a8-90a51c50a89b
    phase: Orphaned
    release: { cluster: local, name: web, namespace: orphaned-without-storage }
    releasedAt: 2026-12-30T11:34:09Z
revisions: []
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations:
        meta.helm.sh/release-name: web
        meta.helm.sh/release-namespace: orphaned-without-storage
      labels: { app.kubernetes.io/managed-by: Helm }
      name: old
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      annotations:
        meta.helm.sh/release-name: web
        meta.helm.sh/release-namespace: orphaned-without-storage
      labels: { app.kubernetes.io/managed-by: Helm }
      name: web
    data: { colour: red }
