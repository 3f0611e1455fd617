# The platform team offers a chart as the kind Website:
#   kubectl -n belay-system create configmap web-chart --from-file=chart.tgz=web-0.1.0.tgz
# Each tenant's namespace NS needs the ServiceAccount, which `belay dev` has in default:
#   kubectl -n NS create serviceaccount belay
#   kubectl -n NS create rolebinding belay --clusterrole=admin --serviceaccount=NS:belay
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
  serviceAccountName: belay
  overrideValues:
    service:
      type: ClusterIP
