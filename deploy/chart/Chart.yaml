apiVersion: v2
name: belay
description: Helm releases on Kubernetes that cannot get stuck, orphaned, fought over or upgraded twice
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [helm, controller, flux]
