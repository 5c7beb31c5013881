//! A defined operation as the worker sees it.

use std::path::Path;
use std::rc::Rc;

use anyhow::Result;

use super::entry_points::KernelFunctions;
use super::problem::DefinedProblem;
use super::spec::Defined;
use super::trials;
use crate::operation::contract::{
    BufferSpec, Buffers, EntryPoints, FunctionNames, Operation, Problem,
};
use crate::operation::trial::{Draw, Trial};
use crate::os::library::SharedLibrary;
use crate::schema::Shape;
use crate::suite::operation::{Role, SizedBuffer};

impl Operation for Defined {
    fn function_names(&self) -> FunctionNames {
        FunctionNames { packed_size: "hk_packed_size_*", pack: "hk_pack_*", run: "hk_run" }
    }

    fn bind(&self, library: &SharedLibrary) -> Result<Box<dyn EntryPoints>, String> {
        Ok(Box::new(KernelFunctions::find(library, &self.signature)?))
    }

    fn buffers(&self, shape: Shape) -> Result<Buffers, String> {
        let mut buffers = Buffers::default();
        for buffer in self.signature.at(shape).map_err(|e| e.why)? {
            let blocks = self
                .tensors
                .get(&buffer.name)
                .into_iter()
                .flatten()
                .find(|one| one.block.is_some());
            if let Some(tensor) = blocks.filter(|_| !self.is_quantised(&buffer)) {
                return Err(format!(
                    "{} has {} bytes, and `{}` {} at this size",
                    tensor.name, tensor.bytes, buffer.name, buffer.bytes
                ));
            }
            let SizedBuffer { name, config, bytes, .. } = buffer;
            let list = match config.role {
                Role::Cold => &mut buffers.cold,
                Role::Input => &mut buffers.inputs,
                Role::Output => &mut buffers.outputs,
                Role::Scratch => &mut buffers.scratch,
            };
            let (is_read, is_in_place) = (config.is_read(), config.in_place || config.zeroed);
            list.push(BufferSpec { name, bytes, is_read, least_read: 0, is_in_place });
        }
        Ok(buffers)
    }

    fn trials(&self, shape: Shape) -> Vec<Trial> {
        trials::list(self, shape)
    }

    fn problem(&self, shape: Shape, draw: Draw) -> Result<Rc<dyn Problem>> {
        Ok(Rc::new(DefinedProblem::new(self, shape, draw)?))
    }

    fn reads_private_copy(&self) -> bool {
        self.reads_private_copy
    }

    fn hooks_folder(&self) -> Option<&Path> {
        Some(&self.hooks.as_ref()?.root)
    }
}
