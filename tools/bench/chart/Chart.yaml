apiVersion: v2
name: web
version: 1.0.0
description: The four objects of a small service
