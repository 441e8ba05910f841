"""Pure passes from IR to IR, which make a model quicker to sample and leave its posterior as it is."""

from modelspec.rewrites.passes import Form, can_learn, compress, forms, joint_form, learnt_form, prepared
from modelspec.rewrites.recovery import recover
from modelspec.rewrites.reparameterise.non_centring import with_processes_non_centred
from modelspec.rewrites.sparse.blocks import noise_follows_an_effect

__all__ = [
    "Form",
    "can_learn",
    "compress",
    "forms",
    "joint_form",
    "learnt_form",
    "noise_follows_an_effect",
    "prepared",
    "recover",
    "with_processes_non_centred",
]
