//! The real tensors that an operation's buffers name with `from`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::buffer::Element;
use super::definition::{Definition, OPERATION_FILE};
use crate::schema::Shape;
use crate::suite::{Suite, toml_file, words};
use crate::tensor::Tensor;

impl Definition {
    /// Finds each buffer's tensors, and refuses one that fits it at none of `sizes`.
    pub fn tensors(&self, suite: &Suite) -> Result<BTreeMap<String, Vec<Tensor>>> {
        let mut all = BTreeMap::<String, Vec<Tensor>>::new();
        for (name, buffer) in &self.signature.buffers {
            for source in buffer.sources() {
                let tensor = find(suite, &self.folder, source)
                    .and_then(|tensor| self.check_fit(name, &tensor).map(|()| tensor))
                    .with_context(|| {
                        let (file, key) =
                            (self.folder.join(OPERATION_FILE), format!("buffers.{name}"));
                        let place = toml_file::place(&suite.root, &file, &key);
                        format!("{place}: `{name}` cannot come from {source}")
                    })?;
                all.entry(name.clone()).or_default().push(tensor);
            }
        }
        Ok(all)
    }

    fn check_fit(&self, name: &str, tensor: &Tensor) -> Result<()> {
        let (element, kind) = (self.signature.buffers[name].element, &tensor.kind);
        let stored = if element == Element::Ternary { Element::I8 } else { element };
        ensure!(
            element == Element::U8 || *kind == stored.to_string(),
            "the tensor is {kind}, and the buffer {element}; convert one, or give the buffer \
             type = \"u8\" to take the bytes as they are stored"
        );
        let count_at = |size: Shape| {
            let buffers = self.signature.at(size).ok()?;
            Some((size, buffers.iter().find(|buffer| buffer.name == name)?.count()))
        };
        let counts = Vec::from_iter(self.sizes.iter().filter_map(|&size| count_at(size)));
        let count = tensor.bytes / element.size();
        if !counts.iter().any(|&(_, wanted)| wanted == count) {
            let unit = if element == Element::U8 { "bytes" } else { "elements" };
            let wanted =
                counts.iter().take(4).map(|(size, count)| format!("{count} at size {size}"));
            bail!(
                "the tensor is {kind} {:?}, which is {count} {unit}, and the buffer has {}; mend \
                 `sizes` or `count`",
                tensor.shape,
                Vec::from_iter(wanted).join(" and ")
            );
        }
        Ok(())
    }
}

fn find(suite: &Suite, folder: &Path, source: &str) -> Result<Tensor> {
    let (path, inner) =
        source.rsplit_once('#').map_or((source, None), |(path, name)| (path, Some(name)));
    let checkout = [(words::CHECKOUT, suite.checkout.to_string_lossy().into_owned())];
    let file = suite.root.join(folder).join(words::fill(path, &checkout));
    ensure!(
        file.exists(),
        "there is no such file; a path starts at the operation's folder, and one that git does not \
         track at {{checkout}}"
    );
    let mut tensor = Tensor::find(&file, inner)?;
    tensor.name = source.to_owned();
    Ok(tensor)
}
