//! Tests that drive the `harness` binary as a user would.

mod accept;
mod bisect;
mod cache;
mod command;
mod compare;
mod config;
mod doctor;
mod earned;
mod faults;
mod git;
mod gpu;
mod import;
mod init;
mod install;
mod isa;
mod kernels;
mod layers;
mod libraries;
mod lock;
mod pairs;
mod project;
mod released;
mod report;
mod run;
mod skip;
mod stored;
