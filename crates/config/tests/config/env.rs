//! Env files and `${VAR}`.

use somahub_config::{Env, ExpandError};
use somahub_policy::AgentName;

use crate::{Scratch, ada, as_saved};

#[test]
fn lines_are_read_as_people_write_them() {
    let source =
        "# Keys\nT_A=first\n export  T_A = \"a b\" # why\nT_B='$x \"#y'\nT_C=p#q=r # why\nT_D=\n";
    for source in as_saved(source) {
        let env = Scratch::with(&[("somahub.env", &source)]).env();
        let values = ["T_A", "T_B", "T_C", "T_D"].map(|name| env.get(name));
        assert_eq!(values, [Some("a b"), Some("$x \"#y"), Some("p#q=r"), None], "{source:?}");
    }
}

#[test]
fn a_bad_line_is_named_without_its_content() {
    let home = Scratch::with(&[("somahub.env", "T_A: hunter2\nT_B=\"hunter2\nT_C=ok\n")]);
    let env = home.env();
    let lines: Vec<_> = env.problems().iter().filter_map(|problem| problem.line).collect();
    assert_eq!((lines, env.get("T_B"), env.get("T_C")), (vec![1, 2], None, Some("ok")));
    assert!(!format!("{:?} {env:?}", env.problems()).contains("hunter2"));
}

#[test]
fn the_real_environment_wins_and_an_agent_has_only_its_own() {
    let home = Scratch::with(&[
        ("somora.env", "T_A=somora\nT_B=somora\nPATH=file\n"),
        ("somahub.env", "T_A=somahub\n"),
        ("agents/ada/somahub.env", "T_B=ada\nT_OWN=ada\n"),
    ]);
    let shared = home.env();
    assert_eq!(shared.get("PATH"), std::env::var("PATH").ok().as_deref());
    let values =
        |env: Env| ["T_A", "T_B", "T_OWN"].map(|name| env.get(name).unwrap_or("-").to_owned());
    assert_eq!(values(home.agent_env(&shared, &ada())), ["somahub", "ada", "ada"]);
    assert_eq!(
        values(home.agent_env(&shared, &AgentName::parse("bob").unwrap())),
        ["somahub", "somora", "-"]
    );
}

#[test]
fn variables_expand_once() {
    let env = Env::default().with([("A".into(), "${B}".into()), ("EMPTY".into(), String::new())]);
    let expand = |template| env.expand(template);
    assert_eq!(expand("<${A}> ${EMPTY:-d} ${NONE:-} $A ${1}").unwrap(), "<${B}> d  $A ${1}");
    assert_eq!(expand("${EMPTY}"), Err(ExpandError::Missing("EMPTY".into())));
}

#[test]
fn setting_a_variable_keeps_the_other_lines() {
    let home = Scratch::with(&[("somahub.env", "# Keys\r\nexport T_A=1\r\nT_B=2")]);
    home.set_env("T_A", "it's # \"new\"").unwrap();
    home.set_env("T_C", "3").unwrap();
    assert_eq!(
        home.read("somahub.env"),
        "# Keys\r\nexport T_A='it's # \"new\"'\r\nT_B=2\r\nT_C=3\r\n"
    );
    assert_eq!(home.env().get("T_A"), Some("it's # \"new\""));
    assert!(home.set_env("T_B=planted\nT_A", "1").is_err());
}

#[test]
fn setting_a_variable_changes_only_its_value() {
    let cases = [
        ("T_A=old # rotates in May\n", "T_A=new # rotates in May\n"),
        ("export T_A = \"a # b\"   # why\r\n", "export T_A = new   # why\r\n"),
        ("T_A= # ask Kim", "T_A=new # ask Kim"),
        ("# T_A=older\nT_A='old'\t# 'why'\n", "# T_A=older\nT_A=new\t# 'why'\n"),
    ];
    for (before, after) in cases {
        let home = Scratch::with(&[("somahub.env", before)]);
        home.set_env("T_A", "new").unwrap();
        assert_eq!(home.read("somahub.env"), after);
    }
}

proptest::proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn any_value_reads_back_and_sets_no_other(value in "(T_B=x|[ #'\"\\\\$n\r\né]){1,10}") {
        let home = Scratch::with(&[("somahub.env", "T_A=old # it's 'why'\n")]);
        home.set_env("T_A", &value).unwrap();
        let env = home.env();
        proptest::prop_assert_eq!((env.get("T_A"), env.get("T_B")), (Some(&*value), None));
        proptest::prop_assert!(home.read("somahub.env").ends_with(" # it's 'why'\n"));
    }
}
