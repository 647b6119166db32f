//! A tool: its definition, and the function behind it.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use somahub_wire::{HeaderMarks, InvalidMark, Json, Object, RpcError};

use super::{
    Context, Handler, IntoAnswer, Result,
    schema::{self, Parameters},
};
use crate::provider::{Answer, Fault, Request};

/// Something a model can call.
///
/// When the client cancels, the function's future is dropped. It shares its thread with other
/// requests, so blocking work belongs in `spawn_blocking`.
#[derive(Clone)]
pub struct Tool {
    name: String,
    definition: Object,
    marks: Result<HeaderMarks, String>,
    handler: Handler,
}

impl Tool {
    /// A tool whose input schema is derived from `A`, with doc comments as descriptions.
    ///
    /// Before `run` is called, an unknown parameter is refused by name, and bounds such as
    /// `#[schemars(range(max = 10))]` are enforced.
    pub fn new<A, F, R>(
        name: impl Into<String>,
        description: impl AsRef<str>,
        run: impl Fn(A, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        F: Future<Output = Result<R>> + Send + 'static,
        R: IntoAnswer,
    {
        let start =
            move |_, context: Context| Ok(run(schema::decode(arguments(&context))?, context));
        Self::build(name.into(), description.as_ref(), Parameters::of::<A>(), start)
    }

    /// Like [`Tool::new`], and each call gets a clone of `state`.
    pub fn with_state<S, A, F, R>(
        name: impl Into<String>,
        description: impl AsRef<str>,
        state: S,
        run: impl Fn(S, A, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        S: Clone + Send + Sync + 'static,
        A: DeserializeOwned + JsonSchema,
        F: Future<Output = Result<R>> + Send + 'static,
        R: IntoAnswer,
    {
        Self::new(name, description, move |arguments, context| {
            run(state.clone(), arguments, context)
        })
    }

    /// A tool with a schema written by hand, which its arguments are checked against.
    #[cfg(feature = "validation")]
    pub fn raw<F, R>(
        name: impl Into<String>,
        description: impl AsRef<str>,
        input_schema: impl Into<Json>,
        run: impl Fn(Object, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R>> + Send + 'static,
        R: IntoAnswer,
    {
        let start = move |members, context| Ok(run(members, context));
        Self::build(name.into(), description.as_ref(), Parameters::raw(input_schema.into()), start)
    }

    fn build<F, R>(
        name: String,
        description: &str,
        parameters: Parameters,
        start: impl Fn(Object, Context) -> Result<F> + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R>> + Send + 'static,
        R: IntoAnswer,
    {
        let mut definition = Object::new()
            .with("name", name.as_str())
            .with("description", description)
            .with("inputSchema", parameters.schema().clone());
        if let Some(schema) = R::output_schema() {
            definition.set("outputSchema", schema);
        }
        let marks = HeaderMarks::of_schema(parameters.schema());
        let marks =
            marks.map_err(|mark: InvalidMark| format!("the tool's input schema is broken: {mark}"));
        let handler = Handler::new(
            move |context| start(parameters.check(arguments(&context))?, context),
            |returned: R, _| returned.into_answer(),
        );
        Self { name, definition, marks, handler }
    }

    /// A name for people.
    #[must_use]
    pub fn title(self, title: &str) -> Self {
        self.member("title", title)
    }

    /// Hints that the tool changes nothing.
    #[must_use]
    pub fn read_only(self) -> Self {
        self.hint("readOnlyHint", true)
    }

    /// Hints whether the tool may overwrite or delete. Unless told, clients assume that it may.
    #[must_use]
    pub fn destructive(self, destructive: bool) -> Self {
        self.hint("destructiveHint", destructive)
    }

    /// Hints that repeating a call changes nothing more.
    #[must_use]
    pub fn idempotent(self) -> Self {
        self.hint("idempotentHint", true)
    }

    /// Hints whether the tool deals with the world outside. Unless told, clients assume that it does.
    #[must_use]
    pub fn open_world(self, open: bool) -> Self {
        self.hint("openWorldHint", open)
    }

    /// For a tool that builds its structured content by hand.
    #[must_use]
    pub fn output_schema(self, schema: impl Into<Json>) -> Self {
        self.member("outputSchema", schema)
    }

    /// Sets any other member of the definition, such as `icons` or `_meta`.
    #[must_use]
    pub fn member(mut self, key: &str, value: impl Into<Json>) -> Self {
        self.definition.set(key, value);
        self
    }

    #[must_use]
    pub fn renamed(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }.member("name", name)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The tool's entry in `tools/list`.
    pub fn definition(&self) -> Json {
        self.definition.to_json()
    }

    /// Runs the tool, whatever name the request gives.
    pub async fn call(&self, request: Request) -> Result<Answer, Fault> {
        request.verify_param_headers(self.marks.as_ref().map_err(RpcError::internal)?)?;
        self.handler.run(request).await
    }

    fn hint(self, key: &str, value: bool) -> Self {
        let annotations = self.definition.object("annotations").unwrap_or_default();
        self.member("annotations", annotations.with(key, value))
    }
}

fn arguments(context: &Context) -> &Json {
    static NONE: Json = Json::EMPTY_OBJECT;
    context.request().arguments().unwrap_or(&NONE)
}
