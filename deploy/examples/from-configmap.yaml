# A packaged chart in a ConfigMap of the same namespace:
#   kubectl create configmap web-chart --from-file=chart.tgz=web-0.1.0.tgz
# `belay dev` has the ServiceAccount. Elsewhere, in namespace NS:
#   kubectl -n NS create serviceaccount belay
#   kubectl -n NS create rolebinding belay --clusterrole=admin --serviceaccount=NS:belay
apiVersion: belay.dev/v1alpha1
kind: Release
metadata:
  name: web
spec:
  serviceAccountName: belay
  chart:
    configMapRef: { name: web-chart, key: chart.tgz }
  values:
    replicaCount: 2
