# A strategic merge patch for Argo CD's repo server. The ConfigMap `runnermux-plugin` holds the
# plugin's definition under the key plugin.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      containers:
        - name: runnermux
          image: "@IMAGE@"
          command: [/var/run/argocd/argocd-cmp-server]
          securityContext:
            runAsNonRoot: true
            runAsUser: 999
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: var-files, mountPath: /var/run/argocd}
            - {name: plugins, mountPath: /home/argocd/cmp-server/plugins}
            - {name: runnermux-plugin, mountPath: /home/argocd/cmp-server/config/plugin.yaml, subPath: plugin.yaml}
            - {name: runnermux-tmp, mountPath: /tmp}
      volumes:
        - {name: runnermux-plugin, configMap: {name: runnermux-plugin}}
        - {name: runnermux-tmp, emptyDir: {}}
