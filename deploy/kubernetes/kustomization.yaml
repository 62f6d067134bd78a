apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker.yaml, refit.yaml, serve.yaml] # add ingest.yaml once the settings have a source
images:
  - name: rankdrift
    newName: registry.example.com/rankdrift # where you pushed the image
    newTag: 0.3.0
