//! How each host frames its call. All of them end in the one `render`.

pub mod argocd;
pub mod helm;
pub mod kustomize;
