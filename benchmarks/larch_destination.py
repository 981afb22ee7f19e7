# /// script
# dependencies = ["larch==6.0.46", "jax==0.6.2", "numba==0.68.1", "numpy==2.4.6", "pandas==3.1.2", "ipython", "tables"]
# ///
"""Exampville's destination model in Larch, on the data that come with it, to be timed as a whole command.

It has a size term whose weight differs by income, and distance. Run it twice: the first run fills numba's cache.
"""

import larch
import pandas as pd
from larch import P, X
from larch.omx import OMX


def table(name: str) -> pd.DataFrame:
    return pd.read_csv(larch.example_file(f"exampville_{name}.csv.gz"))


matrices = OMX(larch.example_file("exampville_skims.omx"), mode="r")
tours = table("tours").merge(table("households")[["HHID", "HOMETAZ", "INCOME"]], on="HHID")
tours = tours.assign(HIGH=tours.INCOME > 50_000).set_index("TOURID")
data = larch.DataTree(
    tours=larch.Dataset.construct(tours, caseid="TOURID", alts=matrices.TAZ_ID),
    zones=table("employment").set_index("TAZ"),
    skims=larch.Dataset.construct.from_omx(matrices),
    relationships=("tours.TAZ_ID @ zones.TAZ", "tours.HOMETAZ @ skims.otaz", "tours.TAZ_ID @ skims.dtaz"),
)
model = larch.Model(datatree=data.digitize_relationships(), compute_engine="numba")
model.utility_ca = P.b_dist * X.AUTO_DIST
model.quantity_ca = (
    P.retail * X.RETAIL_EMP + P.g_low * X("NONRETAIL_EMP * (1 - HIGH)") + P.g_high * X("NONRETAIL_EMP * HIGH")
)
model.quantity_scale = P.theta
model.choice_co_code = "tours.DTAZ"
model.plock(retail=0)
result = model.maximize_loglike(stderr=True, quiet=True)
print(result["loglike"], dict(zip(model.pnames, zip(model.pvals, model.pstderr, strict=True), strict=True)))
