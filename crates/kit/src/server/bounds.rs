//! Enforces what a tool's schema asks of its arguments, beyond what deserializing them checks.
//!
//! That takes the feature `validation`. Without it such a tool refuses every call: a bound that its
//! author relies on is never skipped.

#[cfg(feature = "validation")]
use std::sync::OnceLock;

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use somahub_wire::Json;

/// Parts of keywords that ask for more than deserializing checks.
const KEYWORDS: [&str; 8] = [
    "inimum\"",
    "aximum\"",
    "Length\"",
    "Items\"",
    "Properties\":{",
    "\"pattern",
    "multipleOf",
    "contains",
];

pub(super) enum Breach {
    #[cfg(feature = "validation")]
    Argument { parameter: String, problem: String },
    /// The tool's author has to mend this.
    Unenforceable(String),
}

#[derive(Default)]
pub(super) struct Bounds {
    /// Compiled by the first call.
    #[cfg(feature = "validation")]
    validator: OnceLock<Result<jsonschema::Validator, String>>,
}

impl Bounds {
    /// `None` where deserializing a `T` checks all that its schema says.
    pub(super) fn of<T: JsonSchema>() -> Option<Self> {
        let settings =
            SchemaSettings::draft2020_12().with_transform(RecursiveTransform(drop_type_range));
        let schema = settings.into_generator().into_root_schema_for::<T>().to_value().to_string();
        KEYWORDS.iter().any(|keyword| schema.contains(keyword)).then(Self::default)
    }

    #[cfg(feature = "validation")]
    pub(super) fn check(&self, schema: &Json, arguments: &Json) -> Result<(), Breach> {
        let validator = self.validator.get_or_init(|| {
            let schema = schema.decode().map_err(|error| error.to_string())?;
            jsonschema::options().offline().build(&schema).map_err(|error| error.to_string())
        });
        let validator = validator.as_ref().map_err(|cause| {
            Breach::Unenforceable(format!("the tool's input schema is broken: {cause}"))
        })?;
        let value = arguments.decode().map_err(|error| Breach::Argument {
            parameter: String::new(),
            problem: error.to_string(),
        })?;
        validator.validate(&value).map_err(|error| Breach::Argument {
            parameter: error.instance_path().as_str().trim_start_matches('/').to_owned(),
            problem: error.masked_with("the value").to_string(),
        })
    }

    #[cfg(not(feature = "validation"))]
    pub(super) fn check(&self, _: &Json, _: &Json) -> Result<(), Breach> {
        let cause = "the tool's schema has bounds, which need somahub-kit's feature `validation`";
        Err(Breach::Unenforceable(cause.into()))
    }
}

/// Takes out the bounds that only repeat the range of an integer's type.
fn drop_type_range(schema: &mut Schema) {
    let (least, most): (i64, Option<i64>) = match schema.get("format").and_then(|it| it.as_str()) {
        Some("int8") => (i8::MIN.into(), Some(i8::MAX.into())),
        Some("int16") => (i16::MIN.into(), Some(i16::MAX.into())),
        Some("uint8") => (0, Some(u8::MAX.into())),
        Some("uint16") => (0, Some(u16::MAX.into())),
        Some("uint" | "uint32" | "uint64" | "uint128") => (0, None),
        _ => return,
    };
    for (keyword, implied) in [("minimum", Some(least)), ("maximum", most)] {
        if implied.is_some() && schema.get(keyword).and_then(|it| it.as_i64()) == implied {
            schema.remove(keyword);
        }
    }
}

#[cfg(test)]
#[expect(dead_code, reason = "only the types' schemas are used")]
mod tests {
    use super::*;

    #[test]
    fn only_bounds_beyond_the_types_own_need_a_validator() {
        #[derive(JsonSchema)]
        struct Counts {
            small: u8,
            signed: Vec<i16>,
            large: Option<u64>,
        }
        #[derive(JsonSchema)]
        struct Ranged {
            #[schemars(range(min = 0))]
            signed: i32,
        }
        assert!(Bounds::of::<Counts>().is_none());
        assert!(Bounds::of::<Ranged>().is_some() && Bounds::of::<std::num::NonZeroU8>().is_some());
    }
}
