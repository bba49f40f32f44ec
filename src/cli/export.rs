//! `runnermux export`.

use super::inputs::Inputs;
use super::terminal::Outcome;
use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id, Result};
use crate::pipeline::Loaded;
use crate::{export, model};

#[derive(clap::Args)]
pub struct Arguments {
    /// What to print
    #[arg(long, value_enum, default_value = "values")]
    format: Format,
    #[command(flatten)]
    inputs: Inputs,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Format {
    /// Chart values that use `runners.configOverride`
    Values,
    /// The patches and extra objects of a Flux HelmRelease
    Flux,
    /// A plain config.toml
    Toml,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let mut context = Context::default();
    let mut loaded = arguments.inputs.load(&mut context);
    let mut output = None;
    if context.report.errors() == 0 {
        output = context.attempt(|context| write(arguments.format, &mut loaded, context));
    }
    model::silence(&loaded.fleets, &mut context.report);
    Outcome::of(&context, arguments.inputs.strict, output)
}

fn write(format: Format, loaded: &mut Loaded, context: &mut Context) -> Result<String> {
    if matches!(format, Format::Flux) {
        loaded.render(context);
    }
    let [fleet] = loaded.fleets.as_slice() else {
        return Err(Diagnostic::general(
            Id::NotExportable,
            format!("one export is for one release, and the input has {}", loaded.fleets.len()),
            "pass one release and its configuration",
        ));
    };
    let text = match (format, &loaded.stream) {
        (Format::Values, _) => export::values::write(fleet, &mut context.report),
        (Format::Toml, _) => {
            export::variables_comment(fleet) + &export::config_toml(fleet, &mut context.report)
        }
        (Format::Flux, Some(stream)) => export::flux::write(fleet, stream, &mut context.report),
        (Format::Flux, None) => {
            let help = "run `helm template ... | runnermux export --format flux --manifests -`";
            return Err(Diagnostic::general(
                Id::NotExportable,
                "patches are made from the chart's output, and none was given",
                help,
            ));
        }
    };
    // The chart's values hold the DSN already, and nothing else can.
    let checked = fleet
        .global
        .str_at("sentry_dsn")
        .filter(|dsn| !dsn.is_empty())
        .map_or(text.clone(), |dsn| text.replace(dsn, ""));
    if context.report.errors() == 0 && context.secrets.mask(&checked) != checked {
        return Err(Diagnostic::general(
            Id::NotExportable,
            "the output would show a credential from a pod, a patch or a script",
            "read it from a Secret, with `valueFrom` or the runner's `secrets`",
        ));
    }
    Ok(text)
}
