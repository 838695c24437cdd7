"""`--executor dask://HOST:PORT`. Dask is imported only when this executor is chosen."""

from importlib.util import find_spec

from openeval import PluginError
from openeval.unstable import Host, Pool


class DaskExecutor:
    name = "dask"

    async def open(self, address: str, host: Host, concurrency: int) -> Pool:
        if find_spec("distributed") is None:
            raise PluginError(
                "The dask executor needs Dask. Install openeval-ledger with its `dask` extra, or "
                "run: pip install distributed"
            )
        from openeval.plugins.executors.dask.pool import DaskPool

        pool = DaskPool(address, host)
        await pool.connect()
        return pool
