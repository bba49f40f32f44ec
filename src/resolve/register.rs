//! What `register` tells GitLab about a runner that has a registration token.

use crate::catalog::server_settings::ServerSetting;
use crate::model::{Fleet, GitLabSettings, RegisterSetting, SettingOrigin};

/// The runner's `gitlab` field beats the flags in the chart's script, and those beat the pod's variables.
pub fn settings(gitlab: &GitLabSettings, fleet: &Fleet) -> Vec<RegisterSetting> {
    let mut settings = Vec::new();
    for setting in ServerSetting::ALL {
        settings.extend(gitlab.for_register(setting).or_else(|| from_chart(setting, fleet)));
    }
    settings.sort_by_key(|given| given.setting.names().variable);
    settings
}

fn from_chart(setting: ServerSetting, fleet: &Fleet) -> Option<RegisterSetting> {
    let release = fleet.release()?;
    // The chart's script unsets variables on a guess about its own token, which holds for no other runner.
    let mut flags = release.register.server.iter().filter(|(_, value)| fleet.is_stock || !value.is_empty());
    let (written, origin) = match flags.rfind(|(given, _)| *given == setting) {
        Some((_, flag)) => (flag, SettingOrigin::ChartScript),
        None => {
            let value = release.variable(setting.names().variable)?.get("value");
            (value.filter(|value| !value.is_empty())?, SettingOrigin::PodVariable)
        }
    };
    Some(RegisterSetting {
        setting,
        value: written.scalar_text()?.into_owned(),
        span: written.place(),
        origin,
    })
}
