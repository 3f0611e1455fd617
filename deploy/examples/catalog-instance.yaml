# An instance of the kind that catalog.yaml offers. It becomes the Release website-blog.
apiVersion: apps.example.com/v1alpha1
kind: Website
metadata:
  name: blog
spec:
  replicaCount: 2
