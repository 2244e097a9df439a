FROM python:3.15-slim

COPY . /src
RUN python -m venv /opt/nantonac && /opt/nantonac/bin/pip install --no-cache-dir "/src[postgres]"
RUN useradd --uid 1000 --create-home nantonac && install -d -o nantonac -m 700 /data

# Not NANTONAC_HOME, which would assert that /data is persistent, on any host.
ENV PATH=/opt/nantonac/bin:$PATH XDG_DATA_HOME=/data PYTHONUNBUFFERED=1
USER 1000
WORKDIR /data
VOLUME /data
EXPOSE 8501
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', 8501); c.request('GET', os.path.join('/', os.getenv('STREAMLIT_SERVER_BASE_URL_PATH', ''), '_stcore/health')); exit(c.getresponse().status != 200)"]
CMD ["nantonac", "serve", "--host", "0.0.0.0", "--port", "8501"]
