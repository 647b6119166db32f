//! Turns what was typed into a tool's form into its arguments, and back.

use somahub_api::{ApiError, ErrorKind, Parameter, ParameterKind, RawJson};

use crate::json::{self, quoted};

/// A JSON object of the fields that were filled in. Numbers are carried as typed, so long ones stay exact.
pub(super) fn to_json<'a>(
    fields: impl Iterator<Item = (&'a Parameter, String)>,
) -> Result<String, ApiError> {
    let mut members = Vec::new();
    for (parameter, typed) in fields.filter(|(_, typed)| !typed.is_empty()) {
        members.push(format!("\n  {}: {}", quoted(&parameter.name), value(parameter, &typed)?));
    }
    Ok(if members.is_empty() { "{}".into() } else { format!("{{{}\n}}", members.join(",")) })
}

fn value(parameter: &Parameter, typed: &str) -> Result<String, ApiError> {
    match (parameter.kind, RawJson::parse(typed)) {
        // A choice is already JSON.
        (ParameterKind::String, _) if parameter.choices.is_empty() => Ok(quoted(typed)),
        (_, Ok(json)) => Ok(json.as_str().to_owned()),
        (ParameterKind::Any, Err(_)) => Ok(quoted(typed)),
        (kind, Err(error)) => Err(ErrorKind::Invalid
            .because(format!("{} must be a JSON {kind}: {error}", parameter.name))),
    }
}

/// What to type into each parameter's field to get `object`, or why the form cannot say it.
pub(super) fn from_json(parameters: &[Parameter], object: &str) -> Result<Vec<String>, ApiError> {
    let members = json::members(object).map_err(|error| {
        ErrorKind::Invalid.because(format!("The arguments are not JSON: {error}"))
    })?;
    let mut fields = vec![String::new(); parameters.len()];
    for (name, given) in members {
        let place =
            parameters.iter().zip(&mut fields).find(|(parameter, _)| parameter.name == name);
        match place.and_then(|(parameter, field)| Some((typed(parameter, given.as_str())?, field)))
        {
            Some((typed, field)) => *field = typed,
            None => {
                let cause =
                    format!("The form cannot hold this `{name}`, so the arguments stay as JSON.");
                return Err(ErrorKind::Invalid.because(cause));
            }
        }
    }
    Ok(fields)
}

/// The only values that its field offers, each as JSON. None are given for a field that takes any text.
pub(super) fn offered(parameter: &Parameter) -> Vec<String> {
    match parameter.kind {
        ParameterKind::Boolean if parameter.choices.is_empty() => {
            vec!["true".into(), "false".into()]
        }
        _ => parameter.choices.clone(),
    }
}

fn typed(parameter: &Parameter, given: &str) -> Option<String> {
    match (parameter.kind, offered(parameter)) {
        (_, offered) if !offered.is_empty() => offered.into_iter().find(|choice| choice == given),
        // An empty field is one left out, and a text area drops carriage returns.
        (ParameterKind::String, _) => {
            json::text(given).filter(|text| !text.is_empty() && !text.contains('\r'))
        }
        _ => Some(given.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(kind: ParameterKind, typed: &str) -> Result<String, ApiError> {
        let parameter = Parameter { name: "a".into(), kind, ..Default::default() };
        Ok(to_json([(&parameter, typed.to_owned())].into_iter())?
            .replace("\n  ", "")
            .replace('\n', ""))
    }

    #[test]
    fn a_field_becomes_its_parameters_type() {
        let cases = [
            (ParameterKind::String, r#"12 "in""#, r#"{"a": "12 \"in\""}"#),
            (ParameterKind::String, "12", r#"{"a": "12"}"#),
            (
                ParameterKind::Integer,
                " 12345678901234567890123 ",
                r#"{"a": 12345678901234567890123}"#,
            ),
            (ParameterKind::Array, "[1, 2]", r#"{"a": [1, 2]}"#),
            (ParameterKind::Any, "true", r#"{"a": true}"#),
            (ParameterKind::Any, "plain words", r#"{"a": "plain words"}"#),
            (ParameterKind::Number, "", "{}"),
        ];
        for (kind, typed, expected) in cases {
            assert_eq!(check(kind, typed).unwrap(), expected);
        }
    }

    #[test]
    fn json_goes_back_into_the_form_only_if_nothing_is_lost() {
        let parameter =
            |name: &str, kind| Parameter { name: name.into(), kind, ..Default::default() };
        let parameters = [
            parameter("s", ParameterKind::String),
            parameter("n", ParameterKind::Number),
            parameter("b", ParameterKind::Boolean),
        ];
        let fields = from_json(&parameters, r#"{"n": 1.50, "s": "a\nb"}"#).unwrap();
        assert_eq!(fields, ["a\nb", "1.50", ""]);
        for lossy in [r#"{"other": 1}"#, r#"{"s": ""}"#, r#"{"s": 1}"#, r#"{"b": null}"#, "[]", "{"]
        {
            assert!(from_json(&parameters, lossy).is_err(), "{lossy}");
        }
    }

    #[test]
    fn a_field_cannot_add_a_member_of_its_own() {
        let error = check(ParameterKind::Number, r#"1, "b": 2"#).unwrap_err();
        assert!(error.message.starts_with("a must be a JSON number"), "{error}");
    }
}
