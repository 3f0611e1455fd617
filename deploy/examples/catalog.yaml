# The platform team offers a chart as the kind Website:
#   kubectl -n belay-system create configmap web-chart --from-file=chart.tgz=web-0.1.0.tgz
# Then a tenant applies catalog-instance.yaml.
apiVersion: belay.dev/v1alpha1
kind: CatalogEntry
metadata:
  name: website
spec:
  group: apps.example.com
  version: v1alpha1
  kind: Website
  plural: websites
  chart:
    configMapRef:
      name: web-chart
  releasePrefix: website-
  overrideValues:
    service:
      type: ClusterIP
