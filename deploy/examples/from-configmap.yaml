# A packaged chart in a ConfigMap of the same namespace:
#   kubectl create configmap web-chart --from-file=chart.tgz=web-0.1.0.tgz
apiVersion: belay.dev/v1alpha1
kind: Release
metadata:
  name: web
spec:
  chart:
    configMapRef: { name: web-chart, key: chart.tgz }
  values:
    replicaCount: 2
