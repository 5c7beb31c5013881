//! The calls that check a kernel of a defined operation, the ordinary ones first.

use super::forms;
use super::spec::Defined;
use crate::operation::hard::{Form, Hard};
use crate::operation::trial::{Draw, Input, OTHER_POISON, Trial};
use crate::schema::Shape;
use crate::suite::operation::{Role, SizedBuffer};

/// Each form of a cold buffer needs all of them made, packed and set up again.
const MOST_COLD_BYTES: usize = 16 << 20;
/// Each form's answer is kept on disk, so larger results get only the forms that depend on size.
const MOST_RESULT_BYTES: usize = 64 << 20;

pub fn list(defined: &Defined, shape: Shape) -> Vec<Trial> {
    let buffers = defined.signature.at(shape).unwrap_or_default();
    let mut trials = ordinary(&buffers);
    let results = buffers.iter().filter(|buffer| buffer.config.is_judged());
    let is_light = defined.light_sizes.contains(&shape)
        || results.map(|buffer| buffer.bytes).sum::<usize>() > MOST_RESULT_BYTES;
    let read = Vec::from_iter(buffers.iter().filter(|buffer| buffer.config.is_read()));
    trials.extend(of_all_buffers(defined, &buffers, &read));
    trials.extend(of_real_tensors(defined, &read));
    let cold = read.iter().filter(|buffer| buffer.config.role == Role::Cold);
    let has_little_cold = cold.map(|buffer| buffer.bytes).sum::<usize>() <= MOST_COLD_BYTES;
    let meeting = Vec::from_iter(read.iter().filter(|buffer| forms::has_channel(buffer)));
    if meeting.len() > 1 && has_little_cold && !is_light {
        let hard = Form::Channels.everywhere();
        let name = hard.form.describe("every float buffer");
        trials.push(Trial::hard(Draw::Hard(hard), hard, name, Some(&meeting[0].name)));
    }
    for (place, buffer) in read.iter().enumerate() {
        let is_cold = buffer.config.role == Role::Cold;
        if (is_cold && (is_light || !has_little_cold)) || defined.is_quantised(buffer) {
            continue;
        }
        for form in forms::of(buffer).into_iter().filter(|&form| !is_light || grows(form, buffer)) {
            let hard = Hard { buffer: Some(place), form };
            let draw = if is_cold { Draw::Hard(hard) } else { Draw::First };
            let range_of = forms::depends_on_range(form, buffer).then_some(buffer.name.as_str());
            trials.push(Trial::hard(draw, hard, form.describe(&buffer.name), range_of));
        }
    }
    trials
}

/// Whether a fault that this form shows may need a large size to show.
fn grows(form: Form, buffer: &SizedBuffer) -> bool {
    matches!(form, Form::Positive | Form::Last) || form == Form::Exactly(*buffer.range.end() as i64)
}

fn ordinary(buffers: &[SizedBuffer]) -> Vec<Trial> {
    let first = |occasion| Trial::ordinary(Draw::First, Input::First, occasion);
    let mut trials = vec![
        first(""),
        Trial::ordinary(
            Draw::First,
            Input::Second,
            " with other inputs at the same addresses, where the first were right; is an answer cached?",
        ),
        Trial {
            poison: None,
            ..first(" over an earlier call's outputs; is an answer cached, or added to?")
        },
    ];
    let mut configs = buffers.iter().map(|buffer| &buffer.config);
    if configs.clone().any(|config| config.role == Role::Output && !config.element.is_float()) {
        let occasion = " over other old contents; is every output written?";
        trials.push(Trial { poison: Some(OTHER_POISON), ..first(occasion) });
    }
    let occasion = match configs.any(|config| config.role == Role::Cold) {
        true => " with a second set of cold buffers",
        false => " with its buffers at other addresses",
    };
    trials.push(Trial::ordinary(Draw::Second, Input::First, occasion));
    trials
}

fn of_all_buffers(defined: &Defined, buffers: &[SizedBuffer], read: &[&SizedBuffer]) -> Vec<Trial> {
    let inputs = Vec::from_iter(read.iter().filter(|buffer| buffer.config.role == Role::Input));
    let trial = |draw, form: Form, names: &str| {
        Trial::hard(draw, form.everywhere(), form.describe(names), None)
    };
    let mut trials = Vec::new();
    if inputs.iter().any(|input| input.config.element.size() == 1) {
        trials.push(trial(Draw::First, Form::Extreme, ""));
    }
    if buffers.iter().any(|buffer| buffer.config.is_judged() && super::bias::applies_to(buffer)) {
        trials.push(trial(Draw::First, Form::Rounding, ""));
    }
    if defined.hooks.is_some() {
        trials.push(match inputs.is_empty() {
            true => trial(Draw::Hard(Form::Varied.everywhere()), Form::Varied, "its cold buffers"),
            false => trial(Draw::First, Form::Varied, "its inputs"),
        });
    }
    trials
}

fn of_real_tensors(defined: &Defined, read: &[&SizedBuffer]) -> Vec<Trial> {
    let lists = read.iter().map(|buffer| (*buffer, defined.tensors_of(buffer)));
    let lists = Vec::from_iter(lists.filter(|(_, tensors)| !tensors.is_empty()));
    let trial = |index: usize| {
        let (hard, mut draw, mut names) = (Form::Real(index).everywhere(), Draw::First, Vec::new());
        for (buffer, tensors) in &lists {
            if buffer.config.role == Role::Cold {
                draw = Draw::Hard(hard);
            }
            let tensor = &tensors[index.min(tensors.len() - 1)];
            names.push(format!("{} from {}", buffer.name, tensor.name));
        }
        Trial::hard(draw, hard, names.join(" and "), None)
    };
    (0..lists.iter().map(|(_, tensors)| tensors.len()).max().unwrap_or(0)).map(trial).collect()
}
