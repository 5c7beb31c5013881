//! One variant against another.

use crate::project::{Project, SLOW};

fn project() -> Project {
    let project = Project::new();
    project.kernel("rival", SLOW);
    project.append("harness.toml", "[[leads]]\nkernel = 'toy'\nover = 'rival'\nfactor = 2.5\n");
    project.commit("Require a lead");
    project
}

#[test]
fn run_gives_an_interval_and_fails_on_a_lost_lead() {
    let project = project();
    let outcome = project.json("run").exits(0).says("toy/64x256/t1: its lead over rival is");
    let standing = &outcome.case("rival")["standing"];
    let [low, factor, high] =
        [&standing["interval"][0], &standing["relative_time"], &standing["interval"][1]]
            .map(|value| value.as_f64().unwrap());
    assert!(low < factor && factor < high);
    project.run("run -k toy").exits(0).says("the lead of toy is not checked");
    project.kernel("rival", "");
    project.run("run").exits(1).says("is lost").says("FAIL: 1 lead lost");
}

#[test]
fn compare_holds_a_patch_to_the_bases_leads_but_not_to_one_that_was_lost_before() {
    let project = project();
    project.kernel("rival", "");
    project.write("harness.toml", crate::project::SUITE);
    project
        .json("compare main")
        .exits(1)
        .finds("toy", "regressed")
        .says("its lead over rival is lost");
    project.git("checkout harness.toml");
    project.commit("Lose the lead");
    project.kernel("rival", "int edit = 1;");
    project.run("compare main").exits(0).says("the base has");
}

#[test]
fn a_lead_of_no_kernel_is_refused() {
    let project = project();
    project.write("harness.toml", project.read("harness.toml").replace("'rival'", "'rivl'"));
    project.run("list").exits(2).says("harness.toml:6: there is no kernel \"rivl\"");
}
